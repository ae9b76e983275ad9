// A clone of a guest that runs, until it runs and answers too, in turn with a fresh instance of the same image.
import type { Client } from '#libs/client';
import { instanceActionRoute, instanceActions, routes } from '#libs/contract';
import { withCluster } from '../cluster';
import { median } from '../report';
import { until } from '../until';

const ROUNDS = 9;
const TINY = { image: 'tiny', memoryMiB: 128 } as const;

type Times = Readonly<{ runningMs: number; answersMs: number }>;

async function boot(client: Client, ref: string, begin: () => Promise<unknown>): Promise<Times> {
  const begun = performance.now();
  await begin();
  await client.call(routes.getInstance, { ref, query: { wait: ['running'] } });
  const runningMs = performance.now() - begun;
  await client.call(routes.exec, { ref, body: { command: ['true'] } });
  return { runningMs, answersMs: performance.now() - begun };
}

async function compare(client: Client): Promise<object> {
  const create = (name: string): Promise<unknown> => client.call(routes.createInstance, { body: { name, ...TINY } });
  const cloneOf = (snapshot?: string) => async (name: string) => {
    await client.call(routes.cloneInstance, { ref: 'source', body: { name, snapshot } });
    await client.call(instanceActionRoute('start', instanceActions.start), { ref: name, body: {} });
  };
  await boot(client, 'source', () => create('source'));
  await client.call(routes.createSnapshot, { ref: 'source', body: { name: 'golden' } });
  const ways = Object.entries({ create, cloneOfSnapshot: cloneOf('golden'), cloneOfPresent: cloneOf() }).map(
    ([name, begin]) => ({ name, begin, times: [] as Times[] }),
  );
  for (let round = 0; round < ROUNDS; round++) {
    for (const { begin, times } of ways) {
      times.push(await boot(client, 'new', () => begin('new')));
      await client.call(routes.destroyInstance, { ref: 'new', query: { purge: true } });
      await until('it to be destroyed', async () => (await client.call(routes.listInstances, {})).items.length === 1);
    }
  }
  const mediansOf = (times: readonly Times[]): Times => ({
    runningMs: Math.round(median(times.map(({ runningMs }) => runningMs))),
    answersMs: Math.round(median(times.map(({ answersMs }) => answersMs))),
  });
  return Object.fromEntries(ways.map(({ name, times }) => [name, mediansOf(times)]));
}

export const clones = (): Promise<object> => withCluster(['--hosts', '1'], ({ client }) => compare(client));
