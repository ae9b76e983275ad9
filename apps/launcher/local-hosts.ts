// The hosts that `drover up` runs in its own process. They register and join through the API like any other.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type HostAgent,
  joinCluster,
  machineSize,
  type Membership,
  readMembership,
  startQemuHost,
  startSimulatedHost,
} from '#apps/node-agent';
import { connectNats, type NatsAccess } from '#libs/bus';
import type { Client } from '#libs/client';
import { type HostView, LARGEST_PAGE, routes } from '#libs/contract';
import { Failure, type Logger } from '#libs/runtime';
import { isLocalHost, layoutOf } from './layout';
import type { Lifetime } from './lifetime';

export type LocalHostOptions = Readonly<{
  dir: string;
  hosts: number;
  simHosts: number;
  simCores: number;
  simMemoryMiB: number;
  isolateGuests: boolean;
  qemuUser?: string;
}>;

type LocalHosts = Readonly<{ names: readonly string[]; agents: readonly HostAgent[]; stop(): Promise<void> }>;

const REGISTERED_IN_ORDER = 50;
const REGISTERED_AT_ONCE = 50;
const UP_TIMEOUT_MS = 60_000;
const SLOT_TIMEOUT_MS = 10_000;

const numbered = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, i) => `${prefix}-${i + 1}`);

export async function startLocalHosts(
  options: LocalHostOptions,
  client: Client,
  access: NatsAccess,
  logger: Logger,
): Promise<LocalHosts> {
  const { simCores: cores, simMemoryMiB: memoryMiB, isolateGuests, qemuUser } = options;
  const layout = layoutOf(options.dir);
  const real = numbered('local', options.hosts);
  const simulated = numbered('sim', options.simHosts);
  await register([...real, ...simulated], client);

  const nats = await connectNats(access, 'local-hosts', logger);
  const machine = machineSize();
  const size = { ...machine, memoryMiB: Math.floor(machine.memoryMiB / real.length) };
  const startReal = async (name: string): Promise<HostAgent> => {
    const dir = join(layout.hosts, name);
    const host = { dir, sharedDir: layout.shared, size, isolateGuests, qemuUser };
    return startQemuHost(await membershipOf(name, dir, client), host, nats, logger);
  };
  const agents = await Promise.all([
    ...real.map(startReal),
    ...simulated.map((name) => startSimulatedHost(name, { cores, memoryMiB, coreRatio: 1 }, nats, logger)),
  ]);
  return {
    names: [...real, ...simulated],
    agents,
    stop: async () => {
      await Promise.all(agents.map((agent) => agent.stop()));
      await nats.close();
    },
  };
}

/** Waits until all are up, and a while longer for each to find its slot. Gives those that found none. */
export async function awaitHosts(names: readonly string[], client: Client, lifetime: Lifetime): Promise<HostView[]> {
  const began = performance.now();
  for (;;) {
    const hosts = await hostsByName(client);
    const waitedMs = performance.now() - began;
    const late = names.find((name) => hosts.get(name)?.state !== 'up');
    const slotless = names.flatMap((name) => hosts.get(name) ?? []).filter(({ fencingFault }) => fencingFault);
    if (late === undefined && (slotless.length === 0 || waitedMs > SLOT_TIMEOUT_MS)) return slotless;
    if (waitedMs > UP_TIMEOUT_MS) throw new Failure(`The host ${late ?? ''} did not come up. See logs/drover.log.`);
    lifetime.check();
    await sleep(20);
  }
}

/** Those that an earlier `up` ran, and that still have instances. */
export async function abandonedHosts(started: readonly string[], client: Client): Promise<string[]> {
  const hosts = await hostsByName(client);
  for (const name of started) hosts.delete(name);
  return [...hosts.values()].flatMap(({ name, instances }) => (instances > 0 && isLocalHost(name) ? name : []));
}

async function hostsByName(client: Client): Promise<Map<string, HostView>> {
  const hosts = new Map<string, HostView>();
  for await (const host of client.all(routes.listHosts, { limit: LARGEST_PAGE })) hosts.set(host.name, host);
  return hosts;
}

/** Ties go to the host that was registered earliest, so a few hosts are registered in order. Many are not worth it. */
async function register(names: readonly string[], client: Client): Promise<void> {
  const known = await hostsByName(client);
  const missing = names.filter((name) => !known.has(name));
  for (let done = 0; done < missing.length;) {
    const some = missing.slice(done, done + (done < REGISTERED_IN_ORDER ? 1 : REGISTERED_AT_ONCE));
    await Promise.all(some.map((name) => client.call(routes.registerHost, { body: { name } })));
    done += some.length;
  }
}

/** The gateway's port and certificate may differ from one start to the next. */
async function membershipOf(name: string, dir: string, client: Client): Promise<Membership> {
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const { id } = await client.call(routes.getHost, { ref: name });
  const kept = await readMembership(dir);
  if (kept?.token.startsWith(id)) return { ...kept, url: client.url, ca: client.ca };
  const { joinToken = '' } = await client.call(routes.inviteHost, { ref: name });
  return joinCluster(dir, joinToken);
}
