// Plays a trace of arrivals through HTTP onto simulated hosts, as fast as it can: one keyed request for each create and
// each destroy. Each moment's ends are seen in the events before its starts are sent, and its starts before the next.
import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { type Arrival, endOf, type Moment, momentsOf } from '#libs/simulator';
import { readTrace } from '../../apps/cli/input/trace';
import { Audit } from './audit';
import { memoryMiB, withCluster } from './cluster';
import { checkRebuild } from './projections';
import { runBenchmark, seconds } from './report';

const HOSTS = 600;
const HOST_SIZE = { cores: 64, memoryMiB: 262_144 };
const CONCURRENCY = 128;
const STALL_MS = 60_000;

type Named = Arrival & Readonly<{ name: string }>;

async function sendAll(arrivals: readonly Named[], send: (arrival: Named) => Promise<unknown>): Promise<void> {
  const queue = arrivals.values();
  const work = async (): Promise<void> => {
    for (const arrival of queue) await send(arrival);
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
}

/** Gives the number of events. */
async function play(client: Client, moments: readonly Moment<Named>[], audit: Audit): Promise<number> {
  let after = 0;
  const followUntil = async (isDone: () => boolean): Promise<void> => {
    for (const deadline = performance.now() + STALL_MS; !isDone();) {
      assert(performance.now() < deadline, 'instances are waiting, and nothing happens');
      const { items, next } = await client.call(routes.listEvents, { query: { after, limit: 1000 } });
      for (const event of items) audit.take(event);
      if (next === after) await sleep(2);
      after = next;
    }
  };
  let [ended, started] = [0, 0];
  for (const { ends, starts } of moments) {
    await sendAll(ends, ({ name }) => client.call(routes.destroyInstance, { ref: name }));
    ended += ends.length;
    await followUntil(() => audit.destroyed >= ended);
    await sendAll(starts, ({ name, cores, memoryMiB }) =>
      client.call(routes.createInstance, { body: { name, driver: 'sim', cores, memoryMiB } }),
    );
    started += starts.length;
    await followUntil(() => audit.placed >= started);
  }
  // Lets the last starts and purges finish.
  await sleep(1000);
  const { position, instances } = await client.call(routes.getCluster);
  await followUntil(() => after >= position);
  assert.equal(instances.running, started - ended, 'every instance that is left must be running');
  return position;
}

async function main([file]: readonly string[]): Promise<void> {
  if (file === undefined) throw new Failure('Usage: npm run bench:replay -- FILE.csv');
  // npm runs scripts from the package's root, not from where it was typed.
  const arrivals = await readTrace(resolve(process.env.INIT_CWD ?? '.', file));
  const named = arrivals.map((arrival, index) => ({ ...arrival, name: `vm-${index + 1}` }));
  const flags = `--hosts 0 --sim-hosts ${HOSTS} --sim-cores ${HOST_SIZE.cores} --sim-memory ${HOST_SIZE.memoryMiB}`;
  const peak = { clusterMiB: 0, withBenchmarkMiB: 0 };
  const result = await withCluster(flags.split(' '), async (cluster) => {
    const sampler = setInterval(() => {
      peak.clusterMiB = Math.max(peak.clusterMiB, memoryMiB(cluster.up.pid));
      peak.withBenchmarkMiB = Math.max(peak.withBenchmarkMiB, memoryMiB(process.pid));
    }, 1000).unref();
    await cluster.client.call(routes.changeSettings, { body: { placement: 'pack' } });
    const audit = new Audit(HOST_SIZE);
    const begun = performance.now();
    const events = await play(cluster.client, momentsOf(named, endOf(arrivals)), audit);
    const played = performance.now();
    assert.equal(audit.placed, arrivals.length, 'every arrival must be placed, once');
    await checkRebuild(cluster);
    clearInterval(sampler);
    const { placed, destroyed, peakHosts } = audit;
    return {
      placed,
      destroyed,
      peakHosts,
      events,
      replaySeconds: seconds(played - begun),
      rebuildSeconds: seconds(performance.now() - played),
    };
  });
  console.log('All were placed, no host was ever overfull, and the rebuilt projections equal the live ones.');
  console.log(JSON.stringify({ arrivals: arrivals.length, ...result, totalSeconds: seconds(performance.now()), peak }));
}

runBenchmark(main);
