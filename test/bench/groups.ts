// How fast a large group of simulated members converges and rolls, and what it costs while nothing happens.
import { setTimeout as sleep } from 'node:timers/promises';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { type BenchCluster, cpuMs, withCluster } from './cluster';
import { runBenchmark, seconds } from './report';
import { until } from './until';

const MEMBERS_PER_HOST = 25;
/** Lets the sinks catch up, so that their backlog is not counted as the cost of idling. */
const SETTLE_MS = 3000;

type Idle = Readonly<{ events: number; cpuSeconds: number }>;

async function idle({ client, up }: BenchCluster, idleMs: number): Promise<Idle> {
  await sleep(SETTLE_MS);
  const { position } = await client.call(routes.getCluster);
  const beforeMs = cpuMs(up.pid);
  await sleep(idleMs);
  const cpuSeconds = seconds(cpuMs(up.pid) - beforeMs, 2);
  return { events: (await client.call(routes.getCluster)).position - position, cpuSeconds };
}

/** Gives the seconds from sending the commit until the group has converged on it. */
async function converge({ client }: BenchCluster, size: number, memoryMiB: number): Promise<number> {
  const ref = 'web';
  const update = { maxUnavailable: Math.ceil(size / 10) };
  const body = { size, template: { driver: 'sim', memoryMiB }, health: { http: { port: 80 } }, update };
  const begun = performance.now();
  const { revision } = await client.call(routes.commitGroup, { ref, body });
  await until('the group to converge', async () => {
    const group = await client.call(routes.getGroup, { ref, query: { instances: false } });
    if (group.revision > revision) throw new Failure(`The update was rolled back: ${group.update?.reason ?? ''}`);
    return group.revision === revision && group.converged;
  });
  return seconds(performance.now() - begun, 2);
}

runBenchmark(async ([sizeText = '5000', idleText = '20']) => {
  const [size, idleMs] = [Number(sizeText), 1000 * Number(idleText)];
  if (!(Number.isInteger(size) && size > 0 && idleMs > 0))
    throw new Failure('Usage: bench:groups -- [MEMBERS [IDLE_SECONDS]]');
  const flags = ['--hosts', '0', '--sim-hosts', String(Math.ceil(size / MEMBERS_PER_HOST))];
  const group = await withCluster(flags, async (cluster) => ({
    convergeSeconds: await converge(cluster, size, 512),
    idleGroup: await idle(cluster, idleMs),
    updateSeconds: await converge(cluster, size, 1024),
  }));
  const idlePlain = await withCluster(flags, async (cluster) => {
    const { client } = cluster;
    await client.call(routes.createInstance, { body: { name: 'vm', driver: 'sim', memoryMiB: 512, count: size } });
    await until('the instances to run', async () => (await client.call(routes.getCluster)).instances.running === size);
    return idle(cluster, idleMs);
  });
  console.log(JSON.stringify({ members: size, idleSeconds: idleMs / 1000, ...group, idlePlain }));
});
