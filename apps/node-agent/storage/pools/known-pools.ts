// The pools of a host's last orders. Its guests outlive its agent, and the next one needs their pools before any orders.
import { join } from 'node:path';
import { z } from 'zod';
import { idSchema, type PoolOrder, poolOrderSchema } from '#libs/control';
import { readJsonFile, writeJsonFile } from '#libs/runtime';

const knownSchema = z.object({
  orders: z.array(poolOrderSchema),
  /** What this host has found in each folder, by the id of its pool. */
  folderIds: z.record(z.string(), idSchema),
});

export type KnownPools = z.infer<typeof knownSchema>;

const recordIn = (dir: string): string => join(dir, 'pools.json');

export const readKnownPools = async (dir: string): Promise<KnownPools> =>
  (await readJsonFile(recordIn(dir), (value) => knownSchema.parse(value))) ?? { orders: [], folderIds: {} };

export const writeKnownPools = (dir: string, known: KnownPools): Promise<void> => writeJsonFile(recordIn(dir), known);

/** The folder that has a pool's plain files, for a process that has no `Pools`. */
export function folderOfPool(
  name: string,
  { dir, sharedDir }: Readonly<{ dir: string; sharedDir?: string | undefined }>,
  orders: readonly PoolOrder[],
): string | undefined {
  if (name === 'local') return dir;
  if (name === 'shared') return sharedDir;
  const order = orders.find((each) => each.name === name);
  return order && (order.kind === 'dir' ? order.path : (sharedDir ?? dir));
}
