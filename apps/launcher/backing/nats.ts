import { join } from 'node:path';
import { connect } from 'nats';
import { z } from 'zod';
import { requireProgram, writeJsonFile } from '#libs/runtime';
import { keptOrNew, newPassword, passwordSchema, portSchema } from './access';
import { type Child, OWN_FOLDER, spawnChild } from './child';
import { type Home, makeHome } from './layout';
import { choosePort, LOOPBACK, requireFreePort } from './ports';
import type { Server } from './supervise';

export type NatsLogin = Readonly<{ url: string; user: string; pass: string }>;
export type NatsLogins = Readonly<{ nats: NatsLogin; hostNats: NatsLogin }>;

const NAME = 'nats-server';
const CONFIG_FILE = 'nats.conf';
const ANSWER_LIMIT_MS = 2_000;

const accessSchema = z.object({ port: portSchema, password: passwordSchema, hostPassword: passwordSchema });
type Access = z.infer<typeof accessSchema>;

const HOST_PERMISSIONS = {
  publish: { allow: ['drover.heartbeat.>'] },
  subscribe: { allow: ['drover.orders.>', 'drover.call.>'] },
  // A call may run a long command in a guest before it is answered.
  allow_responses: { max: 1, expires: '1h' },
};

function loginsOf({ port, password, hostPassword }: Access): NatsLogins {
  const url = `nats://${LOOPBACK}:${port}`;
  return { nats: { url, user: 'nats', pass: password }, hostNats: { url, user: 'hostNats', pass: hostPassword } };
}

function configOf(access: Access): object {
  const { nats, hostNats } = loginsOf(access);
  return {
    host: LOOPBACK,
    port: access.port,
    jetstream: { store_dir: OWN_FOLDER },
    authorization: {
      // The default of 2 s turns away honest clients on a busy machine.
      timeout: 10,
      users: [
        { user: nats.user, password: nats.pass },
        { user: hostNats.user, password: hostNats.pass, permissions: HOST_PERMISSIONS },
      ],
    },
  };
}

export async function natsIn(dir: string): Promise<Readonly<{ server: Server }> & NatsLogins> {
  const home = await makeHome(dir, 'nats');
  const access = await keptOrNew(home.accessFile, accessSchema, async () => ({
    port: await choosePort(),
    password: newPassword(),
    hostPassword: newPassword(),
  }));
  const logins = loginsOf(access);
  const server: Server = {
    name: NAME,
    mark: home.mark,
    logFile: home.logFile,
    install: () => writeJsonFile(join(home.folder, CONFIG_FILE), configOf(access)),
    launch: () => launch(home, access),
    isReady: () => accepts(logins.nats),
  };
  return { server, ...logins };
}

async function launch({ folder, logFile, accessFile, mark }: Home, { port }: Access): Promise<Child> {
  await requireFreePort(port, NAME, accessFile);
  const args = ['--config', `${OWN_FOLDER}/${CONFIG_FILE}`, '--name', mark];
  return spawnChild({ program: requireProgram('nats-server'), args, folder, logFile });
}

/** The server listens only once JetStream has recovered its store. */
async function accepts({ url, user, pass }: NatsLogin): Promise<boolean> {
  try {
    const connection = await connect({ servers: url, user, pass, reconnect: false, timeout: ANSWER_LIMIT_MS });
    await connection.close();
    return true;
  } catch {
    return false;
  }
}
