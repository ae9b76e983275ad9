// From the create of a `tiny` with default hardware to its answer to a command. DROVER_BEFORE names another checkout,
// which is built, and whose own `tiny` and hardware then boot in turn with these.
import { join } from 'node:path';
import { routes } from '#libs/contract';
import { type BenchCluster, withCluster } from '../cluster';
import { timedMs } from '../disks/jobs';
import { median, seconds } from '../report';

const ROUNDS = 7;
const FLAGS = ['--hosts', '1'];

async function bootMs({ client }: BenchCluster): Promise<number> {
  const ms = await timedMs(async () => {
    await client.call(routes.createInstance, { body: { name: 'web', image: 'tiny' } });
    await client.call(routes.getInstance, { ref: 'web', query: { wait: ['running'] } });
    await client.call(routes.exec, { ref: 'web', body: { command: ['true'] } });
  });
  const { id } = await client.call(routes.destroyInstance, { ref: 'web', query: { purge: true } });
  await client.call(routes.getInstance, { ref: id, query: { wait: ['destroyed'] } });
  return ms;
}

/** The first boot of each also fetches the image, and is left out. */
async function mediansOf(clusters: readonly BenchCluster[]): Promise<number[]> {
  const times = clusters.map((): number[] => []);
  for (let round = 0; round <= ROUNDS; round++)
    for (const [index, cluster] of clusters.entries()) times[index]?.push(await bootMs(cluster));
  return times.map((each) => median(each.slice(1)));
}

export const measureBoot = (): Promise<object> =>
  withCluster(FLAGS, async (now) => {
    const checkout = process.env.DROVER_BEFORE;
    const [nowMs = NaN, beforeMs] = await (checkout === undefined
      ? mediansOf([now])
      : withCluster(FLAGS, (before) => mediansOf([now, before]), join(checkout, 'bin', 'drover.js')));
    const comparison = beforeMs && {
      beforeSeconds: seconds(beforeMs, 2),
      ratio: Number((nowMs / beforeMs).toFixed(2)),
    };
    return { seconds: seconds(nowMs, 2), ...(comparison || {}) };
  });
