// What the log and the shared folder say of fences.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { TestCluster } from './cluster';

const SLOT_HEAD_BYTES = 4096;

/** The highest epoch that is marked in a host's slot, or 0. */
export async function markOn(cluster: TestCluster, host: string): Promise<number> {
  const { id } = await cluster.api.get(`/v1/hosts/${host}`);
  const slot = statSync(join(cluster.dir, 'shared', 'fencing', `${id}.slot`), { throwIfNoEntry: false });
  return slot ? slot.size - SLOT_HEAD_BYTES : 0;
}

/** The events of one type after a position, such as `host.fenced`. */
export async function logged(cluster: TestCluster, type: string, after: number): Promise<any[]> {
  return (await cluster.api.events(after)).filter((event) => event.type === `drover.${type}`);
}

/** Each fence after a position, as `HOST by ASSURANCE`. */
export async function fencesAfter(cluster: TestCluster, position: number): Promise<string[]> {
  return (await logged(cluster, 'host.fenced', position)).map(({ data }) => `${data.name} by ${data.by}`);
}
