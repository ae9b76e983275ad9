// 1,000 full hosts, of which first 100 and then 500 are drained with nowhere to go.
import { once } from 'node:events';
import { routes, hostActionRoute, hostActions, LARGEST_PAGE } from '#libs/contract';
import { type BenchCluster, cpuMs, runDrover, startUp } from '../../cluster';
import { seconds } from '../../report';
import { until } from '../../until';
import type { Figures, Stall } from '../stall';

const CORES = 32;
const SIZES = 8;
const CHANGES = 200;

const hostsAt = (scale: number): number => Math.max(10, Math.round(1000 * scale));

const flags = (scale: number): string[] => ['--sim-hosts', String(hostsAt(scale)), '--sim-cores', String(CORES)];

async function fill({ client }: BenchCluster, hosts: number): Promise<void> {
  for (let size = 1; size <= SIZES; size++) {
    const body = {
      name: `size-${size}`,
      driver: 'sim',
      memoryMiB: 256 * size,
      count: (hosts * CORES) / SIZES,
    } as const;
    await client.call(routes.createInstance, { body });
  }
  await until('every core to be in use', async () => {
    return (await client.call(routes.getCluster)).instances.running === hosts * CORES;
  });
}

async function untilBlocked({ client }: BenchCluster, count: number): Promise<void> {
  const isSo = async (): Promise<boolean> => {
    const { items } = await client.call(routes.listHosts, { query: { limit: LARGEST_PAGE } });
    return items.filter(({ drain, stale }) => drain?.state === 'blocked' && !stale).length === count;
  };
  await until(`${count} drains to be blocked`, isSo, 500);
}

/** What an operator and the other users do meanwhile. Each change has the orchestrator plan again. */
async function useCluster({ client, dir, up }: BenchCluster): Promise<Figures> {
  const begun = performance.now();
  await runDrover('status', '--dir', dir);
  const statusSeconds = seconds(performance.now() - begun, 2);
  const before = cpuMs(up.pid);
  for (let priority = 1; priority <= CHANGES; priority++)
    await client.call(routes.changeInstance, { ref: 'size-1-1', body: { priority } });
  return { statusSeconds, cpuMsPerChange: Math.round((cpuMs(up.pid) - before) / CHANGES) };
}

export const stall: Stall = {
  flags,
  async run({ cluster, measure }, scale) {
    const hosts = hostsAt(scale);
    await fill(cluster, hosts);
    let drained = 0;
    for (const count of [Math.round(hosts / 10), Math.round(hosts / 2)]) {
      await measure(`${count} of ${hosts} hosts have a blocked drain`, async () => {
        while (drained < count)
          await cluster.client.call(hostActionRoute('drain', hostActions.drain), { ref: `sim-${++drained}` });
        await untilBlocked(cluster, count);
        return useCluster(cluster);
      });
    }
    cluster.up.kill('SIGTERM');
    await once(cluster.up, 'exit');
    const begun = performance.now();
    const again = await startUp(cluster.dir, [...flags(scale), '--hosts', '0', '--listen', new URL(cluster.url).host]);
    const restartSeconds = seconds(performance.now() - begun, 2);
    await measure(`a restart with ${drained} blocked drains`, async () => {
      await untilBlocked(again, drained);
      return { restartSeconds, ...(await useCluster(again)) };
    });
  },
};
