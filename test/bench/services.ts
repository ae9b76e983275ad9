// How fast a large service of simulated units settles beside a small one, and how many events each pair of them costs.
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { MAX_UNITS_AT_ONCE } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { uploadCharm } from './charms';
import { withCluster } from './cluster';
import { runBenchmark, seconds } from './report';
import { until } from './until';

const UNITS_PER_HOST = 25;
const SERVERS = 3;
const DEFAULT_SIZES = ['50', '200', '500'];

type Figures = Readonly<{ units: number; settleSeconds: number; events: number; eventsPerPair: number }>;

async function measure(client: Client, units: number): Promise<Figures> {
  await uploadCharm(client, 'db', 'provides');
  await uploadCharm(client, 'blog', 'requires');
  const position = async (): Promise<number> => (await client.call(routes.getCluster)).position;
  const isSettled = async (ref: string): Promise<boolean> => (await client.call(routes.getService, { ref })).settled;
  const template = { driver: 'sim', memoryMiB: 512 } as const;
  const [from, begun] = [await position(), performance.now()];
  await client.call(routes.deploy, { body: { charm: 'db', units: SERVERS, template } });
  await client.call(routes.deploy, { body: { charm: 'blog', units, template } });
  await client.call(routes.relate, { body: { endpoints: ['blog', 'db'] } });
  // Each wakes the other, so `db` is asked again. It is the cheaper to show, and so comes before too.
  await until(
    'the services to settle',
    async () => (await isSettled('db')) && (await isSettled('blog')) && isSettled('db'),
  );
  const settleSeconds = seconds(performance.now() - begun, 2);
  const events = (await position()) - from;
  return { units, settleSeconds, events, eventsPerPair: Number((events / (units * SERVERS)).toFixed(2)) };
}

runBenchmark(async (args) => {
  const sizes = (args.length > 0 ? args : DEFAULT_SIZES).map(Number);
  if (!sizes.every((size) => Number.isInteger(size) && size > 0 && size <= MAX_UNITS_AT_ONCE))
    throw new Failure(`Usage: bench:services -- [UNITS...], each from 1 to ${MAX_UNITS_AT_ONCE}`);
  for (const size of sizes) {
    const flags = ['--hosts', '0', '--sim-hosts', String(Math.ceil((size + SERVERS) / UNITS_PER_HOST))];
    console.log(JSON.stringify(await withCluster(flags, ({ client }) => measure(client, size))));
  }
});
