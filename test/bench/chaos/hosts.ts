// Simulated hosts that can be fenced: each has a leased guest, and the others have room for it. They write no pulse, so
// nothing but being heard in time keeps a monitor from marking their slots.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import pino from 'pino';
import { joinCluster, startSimulatedHost } from '#apps/node-agent';
import { connectNats, FAST_PINGS } from '#libs/bus/wire';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { Slot, storageIdOf } from '#libs/slot';
import { awaited } from './member';
import type { Site } from './site';

export const HOST_COUNT = 3;

/** The load's instances take 1 GiB each, and so always leave the rest for the leased ones. */
export const HOST_SIZE = { cores: 64, memoryMiB: 4 * 1024 + 768, coreRatio: 1 };

export type ChaosHost = Readonly<{ name: string; id: string; stop: () => Promise<void> }>;

const quiet = pino({ enabled: false });

/** Each starts on another NATS server, so the loss of any one server cuts off one host. */
export async function startHost({ dir, gateways: [gateway] }: Site, index: number): Promise<ChaosHost> {
  const name = `host-${index + 1}`;
  const { id, joinToken } = await gateway.call(routes.registerHost, { body: { name } });
  await mkdir(join(dir, name));
  const { nats: access } = await joinCluster(join(dir, name), joinToken ?? '');
  const urls = access.url.split(',');
  const servers = [...urls.slice(index), ...urls.slice(0, index)];
  const nats = await connectNats(access, name, quiet, { ...FAST_PINGS, servers, noRandomize: true });
  const agent = await startSimulatedHost(name, HOST_SIZE, nats, quiet);
  return { name, id, stop: () => agent.stop().then(() => nats.close()) };
}

export async function guardHosts({ gateways: [gateway] }: Site): Promise<void> {
  await awaited('the hosts', async () => {
    const { items } = await gateway.call(routes.listHosts);
    return items.filter(({ state }) => state === 'up').length === HOST_COUNT;
  });
  const body = { name: 'guarded', driver: 'sim', ha: true, memoryMiB: 128, count: HOST_COUNT } as const;
  await gateway.call(routes.createInstance, { body });
  await awaited('a leased guest on each host', async () => {
    const { items } = await gateway.call(routes.listInstances);
    return new Set(items.filter(({ state }) => state === 'running').map(({ host }) => host)).size === HOST_COUNT;
  });
}

/** A real host kills its leased guests on finding the mark, whether or not the fence is ever concluded. */
export async function isMarked({ sharedDir }: Site, { id }: ChaosHost): Promise<boolean> {
  const storage = await storageIdOf(sharedDir);
  if (storage === undefined) throw new Failure('No monitor has claimed the shared folder.');
  const slot = new Slot({ sharedDir, storage, host: id });
  await slot.open();
  return (await slot.readMark()) > 0;
}
