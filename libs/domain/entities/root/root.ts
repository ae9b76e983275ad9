import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { Registry } from '../../basics/registry';
import type { ClockMark } from './clock-mark';
import type { Settings } from './settings';

/** The longest lease of earlier settings. A host may hold one until it has heard of the position `until`. */
export type FormerLease = Readonly<{ ms: number; until: number }>;

/** A generation that has ended. Its events after `lastKept` are void. */
export type PastGeneration = Readonly<{ generation: number; lastKept: number }>;

/** The cluster's own record. */
export type Root = Stamp &
  Readonly<{
    generation: number;
    /** Oldest to newest. */
    pastGenerations: readonly PastGeneration[];
    /** The log has lost events, and some host has yet to say what it really runs. */
    recovering: boolean;
    /** The version of drover that last became the writer. */
    release: string;
    settings: Settings;
    /** What ties the log's time to a monotonic clock, if anything does. */
    clock: ClockMark | null;
    /** The id that the cluster's shared folder holds, once a monitor has found one. */
    storage: string | null;
    formerLease: FormerLease | null;
    /** The public keys of the NATS logins that have been taken back. */
    revokedKeys: readonly string[];
  }>;

export type RootFact =
  | Fact<'cluster.created', Pick<Root, 'generation' | 'release' | 'settings' | 'clock'>>
  | Fact<'cluster.opened', Pick<Root, 'release' | 'settings' | 'clock'>>
  | Fact<'cluster.configured', Readonly<{ settings: Partial<Settings>; formerLease?: FormerLease }>>
  | Fact<'cluster.clock-set', Readonly<{ clock: ClockMark }>>
  | Fact<'cluster.storage-claimed', Readonly<{ storage: string }>>
  | Fact<'cluster.restored', Readonly<{ generation: number; lastKept: number }>>
  | Fact<'cluster.keys-revoked', Readonly<{ keys: readonly string[] }>>
  | Fact<'cluster.recovered', Readonly<{ waived: readonly string[] }>>;

const NO_PAST = { pastGenerations: [], recovering: false, storage: null, formerLease: null, revokedKeys: [] } as const;

export const rootStream = ({ id }: Root): string => streamOf('cluster', id);

function evolveRoot(root: Root | undefined, event: RootFact & Logged): Root {
  if (event.type === 'cluster.created') return { ...firstStamp(event), ...event.data, ...NO_PAST };
  assert(root, `${event.type} came before cluster.created`);
  return { ...root, ...nextStamp(event), ...changesOf(root, event) };
}

function changesOf(root: Root, { type, data }: Exclude<RootFact, { type: 'cluster.created' }>): Partial<Root> {
  switch (type) {
    case 'cluster.configured':
      return { ...data, settings: { ...root.settings, ...data.settings } };
    case 'cluster.restored': {
      const pastGenerations = [...root.pastGenerations, { generation: root.generation, lastKept: data.lastKept }];
      return { generation: data.generation, pastGenerations, recovering: true };
    }
    case 'cluster.keys-revoked':
      return { revokedKeys: [...root.revokedKeys, ...data.keys] };
    case 'cluster.recovered':
      return { recovering: false };
    case 'cluster.opened':
    case 'cluster.clock-set':
    case 'cluster.storage-claimed':
      return data;
  }
}

/** An event that a restore keeps stays in its own generation, so a consumer knows it for a repeat. */
export const generationAt = ({ generation, pastGenerations }: Root, position: number): number =>
  pastGenerations.find(({ lastKept }) => position <= lastKept)?.generation ?? generation;

/** Where to read on from, for one who had come to `position` in that generation. */
export function resumePoint(root: Root, generation: number, position: number): number {
  if (generation === root.generation) return position;
  // One that this log does not know came of another restore, and nothing says where that branched off.
  const lastKept = root.pastGenerations.find((past) => past.generation === generation)?.lastKept ?? 0;
  return Math.min(position, lastKept);
}

/** Where the newest generation took over. What is after that was not in the backup. */
export const lastKeptOf = ({ pastGenerations }: Root): number => pastGenerations.at(-1)?.lastKept ?? 0;

export const ROOT_KIND: EntityKind<Root, RootFact> = {
  events: {
    'cluster.created': 'The log began',
    'cluster.opened': 'A cluster-manager became the writer',
    'cluster.configured': 'Settings changed',
    'cluster.clock-set': "An admin put the log's time right, or the manager noted it after a week with no event",
    'cluster.storage-claimed': "A folder became the cluster's shared one",
    'cluster.restored': 'A new generation began. The events of the old one after `lastKept` are void',
    'cluster.recovered': 'Every host has said what it runs, or was waived, and the cluster acts again',
    'cluster.keys-revoked': 'The NATS logins of hosts or tokens were taken back',
  },
  evolve: evolveRoot,
  newRegistry: () => new Registry(({ id }) => ({ name: id })),
};
