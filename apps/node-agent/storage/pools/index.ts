export { consoleLogIn } from './dir/dir-pool';
export type { Disk, Pool } from './pool';
export { folderOfPool, readKnownPools } from './known-pools';
export { type PoolOptions, Pools } from './pools';
