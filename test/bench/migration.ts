// The downtime of a migration through `drover up`, beside that of bare QEMU with the same guest, disk and encryption.
import { setTimeout as sleep } from 'node:timers/promises';
import { instanceActionRoute, instanceActions, type InstanceView, routes } from '#libs/contract';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { guestPids } from '../support/processes';
import { type BenchCluster, withCluster } from './cluster';
import { BareGuest } from './bare-guest';
import { median, runBenchmark } from './report';
import { type Stopwatch, withStopwatch } from './stopwatch';

const DEFAULT_ROUNDS = 9;
/** Lets the last migration's source end, and the emulator translate the guest's code again. */
const SETTLE_MS = 2000;
const NAME = 'vm';

const tenths = (ms: number): number => Number(ms.toFixed(1));

async function measure(stopwatch: Stopwatch, rounds: number, migrate: () => Promise<void>): Promise<number[]> {
  const downtimesMs = [];
  for (let round = 0; round < rounds; round++) {
    await sleep(SETTLE_MS);
    downtimesMs.push(tenths(await stopwatch.downtimeMs(migrate)));
  }
  return downtimesMs;
}

async function compare(
  { client, dir }: BenchCluster,
  stopwatch: Stopwatch,
  scratch: string,
  rounds: number,
): Promise<object> {
  const body = { name: NAME, image: 'tiny', memoryMiB: 128, storage: 'shared' } as const;
  const reaches = (wait: 'running' | 'stopped'): Promise<InstanceView> =>
    client.call(routes.getInstance, { ref: NAME, query: { wait: [wait] } });
  await client.call(routes.createInstance, { body });
  await reaches('running');
  await client.call(routes.exec, { ref: NAME, body: { command: ['true'] } });
  const bare = await BareGuest.like(guestPids(dir)[0] ?? 0, scratch);

  const droverMs = await measure(stopwatch, rounds, async () => {
    await client.call(instanceActionRoute('migrate', instanceActions.migrate), { ref: NAME, body: {} });
    const { state, reason } = await reaches('running');
    if (state !== 'running' || reason !== null) throw new Failure(`The migration left it ${state}: ${reason}`);
  });
  await client.call(instanceActionRoute('stop', instanceActions.stop), { ref: NAME, body: {} });
  await reaches('stopped');

  try {
    await bare.boot();
    const speed = DEFAULT_SETTINGS.migrationMiBPerSecond * 2 ** 20;
    const bareMs = await measure(stopwatch, rounds, () => bare.migrate(speed));
    const [droverDowntimeMs, bareDowntimeMs] = [median(droverMs), median(bareMs)];
    return { droverDowntimeMs, bareDowntimeMs, addedMs: tenths(droverDowntimeMs - bareDowntimeMs), droverMs, bareMs };
  } finally {
    await bare.remove();
  }
}

runBenchmark(async ([given]) => {
  const rounds = Number(given ?? DEFAULT_ROUNDS);
  if (!Number.isInteger(rounds) || rounds < 1) throw new Failure(`${given} is not a number of rounds.`);
  const result = await withStopwatch((stopwatch, scratch) =>
    withCluster(['--hosts', '2'], (cluster) => compare(cluster, stopwatch, scratch, rounds)),
  );
  console.log(JSON.stringify(result));
});
