import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../entity';
import type { Settings } from './settings';

/** The longest lease of earlier settings. A host may hold one until it has heard of the position `until`. */
export type FormerLease = Readonly<{ ms: number; until: number }>;

/** The cluster's own record. */
export type Root = Stamp &
  Readonly<{
    generation: number;
    /** The version of drover that last became the writer. */
    release: string;
    settings: Settings;
    /** The id that the cluster's shared folder holds, once a monitor has found one. */
    storage: string | null;
    formerLease: FormerLease | null;
  }>;

export type RootFact =
  | Fact<'cluster.created', Pick<Root, 'generation' | 'release' | 'settings'>>
  | Fact<'cluster.opened', Pick<Root, 'release' | 'settings'>>
  | Fact<'cluster.configured', Readonly<{ settings: Partial<Settings>; formerLease?: FormerLease }>>
  | Fact<'cluster.storage-claimed', Readonly<{ storage: string }>>;

export function evolveRoot(root: Root | undefined, event: RootFact & Logged): Root {
  if (event.type === 'cluster.created')
    return { ...firstStamp(event), ...event.data, storage: null, formerLease: null };
  assert(root, `${event.type} came before cluster.created`);
  switch (event.type) {
    case 'cluster.opened':
    case 'cluster.storage-claimed':
      return { ...root, ...nextStamp(event), ...event.data };
    case 'cluster.configured':
      return { ...root, ...nextStamp(event), ...event.data, settings: { ...root.settings, ...event.data.settings } };
  }
}
