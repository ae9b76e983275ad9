// The same queries of 100,000 volumes and of 100,000 simulated instances.
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { withCluster } from '../cluster';
import { median } from '../report';
import { until } from '../until';
import { timedMs } from './jobs';

const [BATCHES, BATCH] = [10, 10_000];
const ROUNDS = 9;

async function fill(client: Client): Promise<void> {
  for (let batch = 0; batch < BATCHES; batch++) {
    const body = { name: `b${batch}`, count: BATCH };
    await client.call(routes.createInstance, { body: { ...body, driver: 'sim', memoryMiB: 128 } });
    await client.call(routes.createVolume, { body: { ...body, sizeMiB: 1024 } });
  }
  const isRunning = async (): Promise<boolean> =>
    (await client.call(routes.getCluster)).instances.running === BATCHES * BATCH;
  await until('the instances to run', isRunning, 1000);
}

async function compare(client: Client): Promise<object> {
  await fill(client);
  const lists = (query: Readonly<{ limit?: number }>): (() => Promise<unknown>)[] => [
    () => client.call(routes.listInstances, { query }),
    () => client.call(routes.listVolumes, { query }),
  ];
  const queries = {
    page: lists({}),
    largestPage: lists({ limit: 10_000 }),
    byStateThatNoneHas: [
      () => client.call(routes.listInstances, { query: { state: 'paused' } }),
      () => client.call(routes.listVolumes, { query: { state: 'moving' } }),
    ],
    oneByName: [
      () => client.call(routes.getInstance, { ref: 'b9-9999' }),
      () => client.call(routes.getVolume, { ref: 'b9-9999' }),
    ],
  };
  const results: Record<string, object> = {};
  for (const [name, asks] of Object.entries(queries)) {
    const ways = asks.map((ask) => ({ ask, times: [] as number[] }));
    for (let round = 0; round < ROUNDS; round++) for (const { ask, times } of ways) times.push(await timedMs(ask));
    const [instancesMs, volumesMs] = ways.map(({ times }) => Number(median(times).toFixed(1)));
    results[name] = { instancesMs, volumesMs };
  }
  return results;
}

export const lists = (): Promise<object> =>
  withCluster(['--hosts', '0', '--sim-hosts', '200', '--sim-cores', '512'], ({ client }) => compare(client));
