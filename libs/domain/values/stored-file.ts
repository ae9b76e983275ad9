/** A disk or a memory file, and a host that may have it. `id` is what a purge calls it. */
export type HostFile = Readonly<{ host: string; id: string }>;

export const LOCAL_POOL = 'local';
export const SHARED_POOL = 'shared';

export const isBuiltInPool = (pool: string): boolean => pool === LOCAL_POOL || pool === SHARED_POOL;

/** A host looks for a bare id in the pools that it has by itself. Saved memory is in no namespace. */
export const purgeIdOf = (pool: string, id: string, namespace = '-'): string =>
  isBuiltInPool(pool) ? id : `${pool}/${namespace}/${id}`;
