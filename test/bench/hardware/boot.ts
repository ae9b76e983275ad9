// From the create of a `tiny` with default hardware to its answer to a command. DROVER_BEFORE names another checkout,
// which is built, and whose own `tiny` and hardware then boot in turn with these.
import assert from 'node:assert';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { routes } from '#libs/contract';
import { type BenchCluster, cpuMs, withCluster } from '../cluster';
import { timedMs } from '../disks/jobs';
import { median, seconds } from '../report';

const ROUNDS = 7;
const FLAGS = ['--hosts', '1'];

const recordSchema = z.object({ process: z.object({ pid: z.int() }) });

/** `cpuMs` is QEMU's, which a busy machine changes far less than it does the wait. */
type Boot = Readonly<{ ms: number; cpuMs: number }>;

async function boot({ client, dir }: BenchCluster): Promise<Boot> {
  const ms = await timedMs(async () => {
    await client.call(routes.createInstance, { body: { name: 'web', image: 'tiny' } });
    await client.call(routes.getInstance, { ref: 'web', query: { wait: ['running'] } });
    await client.call(routes.exec, { ref: 'web', body: { command: ['true'] } });
  });
  const { id, run } = await client.call(routes.getInstance, { ref: 'web' });
  const record = await readFile(join(dir, 'hosts', 'local-1', 'runs', run ?? '', 'run.json'), 'utf8');
  const usedMs = cpuMs(recordSchema.parse(JSON.parse(record)).process.pid);
  await client.call(routes.destroyInstance, { ref: id, query: { purge: true } });
  await client.call(routes.getInstance, { ref: id, query: { wait: ['destroyed'] } });
  return { ms, cpuMs: usedMs };
}

/** The first boot of each also fetches the image, and is left out. */
async function mediansOf(clusters: readonly BenchCluster[]): Promise<Boot[]> {
  const boots = clusters.map((): Boot[] => []);
  for (let round = 0; round <= ROUNDS; round++)
    for (const [index, cluster] of clusters.entries()) boots[index]?.push(await boot(cluster));
  return boots.map(([, ...each]) => ({
    ms: median(each.map(({ ms }) => ms)),
    cpuMs: median(each.map((one) => one.cpuMs)),
  }));
}

const inSeconds = (one: Boot): object => ({ seconds: seconds(one.ms, 2), cpuSeconds: seconds(one.cpuMs, 2) });

export const measureBoot = (): Promise<object> =>
  withCluster(FLAGS, async (cluster) => {
    const checkout = process.env.DROVER_BEFORE;
    const [now, before] = await (checkout === undefined
      ? mediansOf([cluster])
      : withCluster(FLAGS, (other) => mediansOf([cluster, other]), join(checkout, 'bin', 'drover.js')));
    assert(now);
    const ratio = before && Number((now.ms / before.ms).toFixed(2));
    return { now: inSeconds(now), before: before && inSeconds(before), ratio };
  });
