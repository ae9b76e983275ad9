import { join } from 'node:path';
import { z } from 'zod';
import { connectOnce, type NatsAccess } from '#libs/bus/wire';
import { createNatsKeys, type NatsKeys, natsKeysSchema, serverConfigOf } from '#libs/nats-keys';
import { formatAddress, requireProgram, writeFileDurably, writeJsonFile } from '#libs/runtime';
import type { Listening } from '../listening';
import { keptOrNew, portSchema } from './access';
import { type Child, OWN_FOLDER, spawnChild } from './child';
import { type Home, makeHome } from './layout';
import { choosePort, LOOPBACK, requireFreePort } from './ports';
import type { Server } from './supervise';

/** `nats` may use every subject, and `natsKeys` sign the logins that may not. */
export type NatsLogins = Readonly<{ nats: NatsAccess; natsKeys: NatsKeys }>;

const NAME = 'nats-server';
const CONFIG_FILE = 'nats.conf';

export const ON_LOOPBACK: Listening = { host: LOOPBACK, name: LOOPBACK };

export async function natsIn(dir: string, listening: Listening): Promise<Readonly<{ server: Server }> & NatsLogins> {
  const home = await makeHome(dir, 'nats');
  const { port } = await keptOrNew(home.accessFile, z.object({ port: portSchema }), async () => ({
    port: await choosePort(),
  }));
  const natsKeys = await keptOrNew(join(dir, 'nats-keys.json'), natsKeysSchema, createNatsKeys);
  const { host, name, tls } = listening;
  const url = `${tls ? 'tls' : 'nats'}://${formatAddress({ host: name, port })}`;
  const nats = { url, creds: natsKeys.serviceCreds, ca: tls?.ca };
  const server: Server = {
    name: NAME,
    mark: home.mark,
    logFile: home.logFile,
    async install() {
      if (tls) await writeFileDurably(join(home.folder, 'server.pem'), tls.cert);
      if (tls) await writeFileDurably(join(home.folder, 'server.key'), tls.key);
      const files = tls && { certFile: `${OWN_FOLDER}/server.pem`, keyFile: `${OWN_FOLDER}/server.key` };
      const config = serverConfigOf(natsKeys, { host, port, folder: OWN_FOLDER, tls: files });
      await writeJsonFile(join(home.folder, CONFIG_FILE), config);
    },
    launch: () => launch(home, port),
    isReady: () => accepts(nats),
  };
  return { server, nats, natsKeys };
}

async function launch({ folder, logFile, accessFile, mark }: Home, port: number): Promise<Child> {
  await requireFreePort(port, NAME, accessFile);
  const args = ['--config', `${OWN_FOLDER}/${CONFIG_FILE}`, '--name', mark];
  return spawnChild({ program: requireProgram('nats-server'), args, folder, logFile });
}

/** The server listens only once JetStream has recovered its store. */
async function accepts(access: NatsAccess): Promise<boolean> {
  try {
    await (await connectOnce(access, 'launcher')).close();
    return true;
  } catch {
    return false;
  }
}
