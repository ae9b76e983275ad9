import type { Client } from '#libs/client';
import { type CreatePoolRequest, type MoveVolumeRequest, routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { until } from '../until';

export async function timedMs(work: () => Promise<unknown>): Promise<number> {
  const begun = performance.now();
  await work();
  return performance.now() - begun;
}

export async function moveVolume(client: Client, ref: string, body: MoveVolumeRequest): Promise<void> {
  const { job } = await client.call(routes.moveVolume, { ref, body });
  if (job === null) throw new Failure(`${ref} had no data to move.`);
  const { state, reason } = await client.call(routes.getJob, { ref: job, query: { wait: ['done'], timeout: 300 } });
  if (state !== 'done') throw new Failure(`The move of ${ref} is ${state}: ${reason}`);
}

export async function addPool(client: Client, body: CreatePoolRequest): Promise<void> {
  await client.call(routes.createPool, { body });
  await until(`the hosts to report on ${body.name}`, async () => {
    const { byHost = [] } = await client.call(routes.getPool, { ref: body.name });
    return byHost.every(({ fault, totalMiB }) => fault === null && totalMiB !== null);
  });
}
