// The cluster that the faults are injected into: everything on loopback, in one folder.
import { randomBytes } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Client } from '#libs/client';
import { createNatsKeys, type NatsKeys, serverConfigOf } from '#libs/nats-keys';
import { requireProgram, writeJsonFile } from '#libs/runtime';
import { choosePort, LOOPBACK } from '../../../apps/launcher/backing/ports';
import { DROVER } from '../cluster';
import { Member } from './member';
import { PostgresPair } from './postgres-pair';

export type Site = Readonly<{
  dir: string;
  sharedDir: string;
  token: string;
  postgres: PostgresPair;
  nats: readonly Member[];
  services: readonly Member[];
  managers: readonly Member[];
  gateways: readonly [Client, ...Client[]];
}>;

const FOLLOWERS = ['scheduler', 'orchestrator', 'host-monitor', 'accounting-sink'];

const secret = (): string => randomBytes(16).toString('hex');

async function planNats(dir: string, keys: NatsKeys): Promise<Readonly<{ members: Member[]; url: string }>> {
  const place = async (name: string): Promise<Readonly<{ name: string; port: number; routePort: number }>> => ({
    name,
    port: await choosePort(),
    routePort: await choosePort(),
  });
  const servers = await Promise.all(['nats-1', 'nats-2', 'nats-3'].map(place));
  const [peers, password] = [servers.map(({ routePort }) => `${LOOPBACK}:${routePort}`), secret()];
  const members = servers.map(async ({ name, port, routePort }) => {
    const [folder, file] = [join(dir, name), join(dir, `${name}.conf`)];
    const cluster = { name, port: routePort, peers, password };
    await writeJsonFile(file, serverConfigOf(keys, { host: LOOPBACK, port, folder, cluster }));
    return new Member(name, dir, [requireProgram('nats-server'), '--config', file]);
  });
  return {
    members: await Promise.all(members),
    url: servers.map(({ port }) => `nats://${LOOPBACK}:${port}`).join(','),
  };
}

/** Starts nothing. If `compact`, the four services that only follow the log share a process on each side. */
export async function planSite(dir: string, compact: boolean): Promise<Site> {
  const [sharedDir, keysFile, token] = [join(dir, 'shared'), join(dir, 'nats-keys.json'), secret()];
  const keys = await createNatsKeys();
  await Promise.all([mkdir(sharedDir), writeJsonFile(keysFile, keys)]);
  const [postgres, nats] = await Promise.all([PostgresPair.plan(dir), planNats(dir, keys)]);
  const env = {
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    XDG_CACHE_HOME: process.env.XDG_CACHE_HOME,
    // The standby comes before the primary, so that whoever takes the earliest server goes wrong.
    DROVER_DATABASE_URL: postgres.urlOf(postgres.standby, postgres.primary),
    DROVER_NATS_URL: nats.url,
    DROVER_NATS_KEYS: keysFile,
    DROVER_ADMIN_TOKEN: token,
    DROVER_DIR: dir,
    DROVER_SHARED_DIR: sharedDir,
  };
  const serve = (name: string, services: readonly string[], more: object = {}): Member =>
    new Member(name, dir, [DROVER, 'serve', ...services], { env: { ...env, ...more } });
  const listens = [`${LOOPBACK}:${await choosePort()}`, `${LOOPBACK}:${await choosePort()}`] as const;
  const managers = [1, 2].map((side) => serve(`cluster-manager-${side}`, ['cluster-manager']));
  const services = [
    ...listens.map((listen, index) => serve(`gateway-${index + 1}`, ['gateway'], { DROVER_LISTEN: listen })),
    ...[1, 2].flatMap((side) =>
      compact ? serve(`followers-${side}`, FOLLOWERS) : FOLLOWERS.map((name) => serve(`${name}-${side}`, [name])),
    ),
  ];
  const clientOf = (listen: string): Client => new Client({ url: `http://${listen}`, token });
  const gateways = [clientOf(listens[0]), clientOf(listens[1])] as const;
  return { dir, sharedDir, token, postgres, nats: nats.members, services, managers, gateways };
}

export const membersOf = ({ managers, services, nats, postgres }: Site): Member[] => [
  ...managers,
  ...services,
  ...nats,
  ...postgres.members,
];

export async function startSite({ postgres, nats, managers, services }: Site): Promise<void> {
  for (const server of nats) server.start();
  await Promise.all([postgres.start(), ...nats.map((server) => server.prints('Server is ready'))]);
  for (const service of [...managers, ...services]) service.start();
  await Promise.all([...managers, ...services].map((service) => service.prints('"ready"')));
}
