import type { Logger } from '#libs/runtime';
import type { Jail } from '../../system/jail';
import { DirPool } from './dir/dir-pool';
import type { Pool } from './pool';

export { consoleLogIn } from './dir/dir-pool';
export type { Disk, Pool } from './pool';

/** The folders are absolute, since QEMU runs in another. `dir` is the host's own. */
export type PoolOptions = Readonly<{
  dir: string;
  sharedDir?: string | undefined;
  /** The id that the shared folder must hold, if that is known. */
  storageId?: () => Promise<string | undefined>;
  jail: Jail;
  logger: Logger;
}>;

/** A host's pools, by the name in a disk's `storage`. Local ones lead, so that one that hangs does not hold them up. */
export async function openPools({
  dir,
  sharedDir,
  storageId,
  jail,
  logger,
}: PoolOptions): Promise<ReadonlyMap<string, Pool>> {
  const pools = new Map([['local', await DirPool.open(dir, false, jail, logger)]]);
  return sharedDir ? pools.set('shared', await DirPool.open(sharedDir, true, jail, logger, storageId)) : pools;
}
