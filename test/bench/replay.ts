// Plays a trace of arrivals through HTTP onto simulated hosts, as fast as it can: one keyed request for each create and
// each destroy. A moment's ends are acknowledged before its starts are sent, and those are seen placed before the next.
import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { type Arrival, endOf, type Moment, momentsOf } from '#libs/simulator';
import { readTrace } from '../../apps/cli/simulator/trace';
import { Audit } from './audit';
import { memoryMiB, withCluster } from './cluster';
import { checkRebuild } from './projections';
import { runBenchmark, seconds } from './report';

const HOSTS = 600;
const HOST_SIZE = { cores: 64, memoryMiB: 262_144 };
const CONCURRENCY = 256;
/** Room is taken and given back by these alone: a run that ended otherwise would be placed again, and miscounted. */
const ROOM_EVENTS = ['drover.instance.placed', 'drover.instance.destroyed'];
const PAGE = 1000;
const FOLLOW_PAUSE_MS = 15;
const STALL_MS = 60_000;

type Named = Arrival & Readonly<{ name: string }>;

async function sendAll(arrivals: readonly Named[], send: (arrival: Named) => Promise<unknown>): Promise<void> {
  const queue = arrivals.values();
  const work = async (): Promise<void> => {
    for (const arrival of queue) await send(arrival);
  };
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
}

/** Reads the events while the requests go out. */
class Follower {
  position = 0;
  readonly ended: Promise<void>;
  private stopped = false;

  constructor(client: Client, audit: Audit) {
    const follow = async (): Promise<void> => {
      while (!this.stopped) {
        const { items, next } = await client.call(routes.listEvents, {
          query: { after: this.position, limit: PAGE, type: ROOM_EVENTS },
        });
        for (const event of items) audit.take(event);
        this.position = next;
        if (items.length < PAGE) await sleep(FOLLOW_PAUSE_MS);
      }
    };
    this.ended = follow();
  }

  async until(isDone: () => boolean): Promise<void> {
    const deadline = performance.now() + STALL_MS;
    while (!isDone()) {
      assert(performance.now() < deadline, 'instances are waiting, and nothing happens');
      await sleep(2);
    }
  }

  stop(): void {
    this.stopped = true;
  }
}

/** Gives the number of events. */
async function play(client: Client, moments: readonly Moment<Named>[], audit: Audit): Promise<number> {
  const follower = new Follower(client, audit);
  const send = async (): Promise<number> => {
    let [ended, started] = [0, 0];
    for (const { ends, starts } of moments) {
      await follower.until(() => audit.placed >= started);
      await sendAll(ends, ({ name }) => client.call(routes.destroyInstance, { ref: name }));
      await sendAll(starts, ({ name, cores, memoryMiB }) =>
        client.call(routes.createInstance, { body: { name, driver: 'sim', cores, memoryMiB } }),
      );
      ended += ends.length;
      started += starts.length;
    }
    await follower.until(() => audit.placed >= started && audit.destroyed >= ended);
    // Lets the last starts and purges finish.
    await sleep(1000);
    const { position, instances } = await client.call(routes.getCluster);
    await follower.until(() => follower.position >= position);
    assert.equal(instances.running, started - ended, 'every instance that is left must be running');
    return position;
  };
  const [events] = await Promise.all([send().finally(() => follower.stop()), follower.ended]);
  return events;
}

async function main([file]: readonly string[]): Promise<void> {
  if (file === undefined) throw new Failure('Usage: npm run bench:replay -- FILE.csv');
  // npm runs scripts from the package's root, not from where it was typed.
  const arrivals = await readTrace(resolve(process.env.INIT_CWD ?? '.', file));
  const named = arrivals.map((arrival, index) => ({ ...arrival, name: `vm-${index + 1}` }));
  const flags = `--hosts 0 --sim-hosts ${HOSTS} --sim-cores ${HOST_SIZE.cores} --sim-memory ${HOST_SIZE.memoryMiB}`;
  const peak = { clusterMiB: 0, withBenchmarkMiB: 0 };
  const result = await withCluster(flags.split(' '), async (cluster) => {
    const sample = async (): Promise<void> => {
      const [clusterMiB, withBenchmarkMiB] = [await memoryMiB(cluster.up.pid), await memoryMiB(process.pid)];
      peak.clusterMiB = Math.max(peak.clusterMiB, clusterMiB);
      peak.withBenchmarkMiB = Math.max(peak.withBenchmarkMiB, withBenchmarkMiB);
    };
    const sampler = setInterval(() => void sample(), 1000).unref();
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
