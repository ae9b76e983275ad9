// Small disks, whose time is mostly fixed costs: one running `tiny`, and then a plan over 200 stopped clones of it.
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { timedMs } from '../disks/jobs';
import { median, seconds } from '../report';
import { until } from '../until';
import { act, backUp, reaches, restoreMs, TINY, withRoomyCluster } from './steps';

const GUESTS = 200;
const ROUNDS = 5;

async function runPlan(client: Client): Promise<number> {
  const isOver = async (): Promise<boolean> => (await client.call(routes.getBackupPlan, { ref: 'all' })).underWay === 0;
  const ms = await timedMs(async () => {
    await client.call(routes.runBackupPlan, { ref: 'all', body: {} });
    await until('the plan to end', isOver);
  });
  const [failed] = (await client.call(routes.listBackups, { query: { state: ['failed'] } })).items;
  if (failed) throw new Failure(`A backup failed: ${failed.reason ?? ''}`);
  return seconds(ms);
}

export const many = (): Promise<object> =>
  withRoomyCluster(async ({ client, dir }) => {
    await client.call(routes.createStore, { body: { name: 'vault', url: `${dir}/vault` } });
    await client.call(routes.createInstance, { body: { name: 'web', ...TINY } });
    await reaches(client, 'web', 'running');
    await client.call(routes.exec, { ref: 'web', body: { command: ['true'] } });
    const request = { instance: 'web', store: 'vault' };
    const first = await backUp(client, request);
    const later = [];
    for (let round = 0; round < ROUNDS; round++) later.push((await backUp(client, request)).ms);
    const restoreSeconds = seconds(await restoreMs(client, first.id, 'restored'), 2);
    await act(client, 'web', 'stop', 'stopped');
    for (let count = 2; count < GUESTS; count++)
      await client.call(routes.cloneInstance, { ref: 'web', body: { name: `web-${count}` } });
    const plan = { name: 'all', store: 'vault', schedule: '0 0 29 2 *', keep: { last: 2 } };
    await client.call(routes.createBackupPlan, { body: plan });
    return {
      tiny: { firstSeconds: seconds(first.ms, 2), nextSeconds: seconds(median(later), 2), restoreSeconds },
      plan: { guests: GUESTS, firstSeconds: await runPlan(client), nextSeconds: await runPlan(client) },
    };
  });
