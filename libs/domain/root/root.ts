import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from '../entity';
import type { Settings } from './settings';

/** The cluster's own record. */
export type Root = Stamp &
  Readonly<{
    generation: number;
    /** The version of drover that last became the writer. */
    release: string;
    settings: Settings;
  }>;

export type RootFact =
  | Fact<'cluster.created', Pick<Root, 'generation' | 'release' | 'settings'>>
  | Fact<'cluster.opened', Pick<Root, 'release' | 'settings'>>
  | Fact<'cluster.configured', Readonly<{ settings: Partial<Settings> }>>;

export function evolveRoot(root: Root | undefined, event: RootFact & Logged): Root {
  if (event.type === 'cluster.created') return { ...firstStamp(event), ...event.data };
  assert(root, `${event.type} came before cluster.created`);
  switch (event.type) {
    case 'cluster.opened':
      return { ...root, ...nextStamp(event), ...event.data };
    case 'cluster.configured':
      return { ...root, ...nextStamp(event), settings: { ...root.settings, ...event.data.settings } };
  }
}
