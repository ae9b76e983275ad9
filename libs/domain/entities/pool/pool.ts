import { streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { evolvePlain, type PlainEntity, type PlainFact } from '../../basics/plain-entity';
import { Registry } from '../../basics/registry';
import { LOCAL_POOL, SHARED_POOL } from '../../values/stored-file';

export const POOL_KINDS = ['dir', 'rbd'] as const;

export type PoolOptions = Readonly<{
  kind: (typeof POOL_KINDS)[number];
  /** Its hosts all see the same disks. Otherwise each has its own. */
  shared: boolean;
  /** Null if every host has it. */
  hosts: readonly string[] | null;
  /** How many times its capacity may be promised to volumes. */
  overcommit: number;
  /** What its kind needs in order to find it. */
  options: Readonly<Record<string, string>>;
  /** What the earliest host to report a shared folder found in it. Every other host must find the same. */
  folderId: string | null;
}>;

export type Pool = PlainEntity<PoolOptions>;
export type PoolFact = PlainFact<'pool.created' | 'pool.changed' | 'pool.deleted', PoolOptions>;

/** A pool as a decider needs it. A log from before pools has the built-in ones too. */
export type PoolTerms = PoolOptions & Readonly<{ name: string }>;

const FOLDER = { kind: 'dir', hosts: null, overcommit: 1, options: {}, folderId: null } as const;

export const BUILT_IN_POOLS: readonly PoolTerms[] = [
  { name: LOCAL_POOL, shared: false, ...FOLDER },
  { name: SHARED_POOL, shared: true, ...FOLDER },
];

export const poolFact = (
  type: PoolFact['type'],
  { id, name, kind, shared, hosts, overcommit, options, folderId }: PoolTerms & Readonly<{ id: string }>,
): PoolFact => ({
  type,
  stream: streamOf('pool', id),
  data: { name, kind, shared, hosts, overcommit, options, folderId },
});

export class Pools extends Registry<Pool> {
  constructor() {
    super((pool) => pool);
  }

  get terms(): Iterable<PoolTerms> {
    return this.size === 0 ? BUILT_IN_POOLS : this.values();
  }

  termsOf(name: string): PoolTerms | undefined {
    return this.named(name)[0] ?? BUILT_IN_POOLS.find((pool) => pool.name === name);
  }

  isShared(name: string): boolean {
    return name !== LOCAL_POOL && this.termsOf(name)?.shared === true;
  }
}

export const POOL_KIND: EntityKind<Pool, PoolFact, Pools> = {
  events: {
    'pool.created': 'A pool was defined',
    'pool.changed': 'Its hosts or its overcommit changed, or a host reported its folder',
    'pool.deleted': 'A pool was deleted',
  },
  evolve: evolvePlain,
  newRegistry: () => new Pools(),
};
