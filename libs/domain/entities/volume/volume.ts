// One disk. Each event holds the whole volume, so a consumer needs no earlier one.
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import { type HostFile, isBuiltInPool, purgeIdOf } from '../../values/stored-file';

/** Where one copy of a volume's data is. No id is used twice, so no purge can hit the wrong copy. */
export type Location = Readonly<{ disk: string; pool: string; /** Null in a shared pool. */ host: string | null }>;

/** What the world is told of a volume. */
type Summary = Readonly<{
  name: string;
  project: string;
  pool: string;
  /** Null in a shared pool, and until it is placed. */
  host: string | null;
  /** Null only for an adopted root disk of unknown size. */
  sizeMiB: number | null;
  image: string | null;
  /** The id of the instance that has it. */
  instance: string | null;
  /** What its guest calls it, or last did. */
  shortName: string | null;
  keep: boolean;
  protected: boolean;
  /** The id of the trash entry that holds it. */
  trash: string | null;
}>;

/** The book-keeping behind that. */
type Status = Readonly<{
  disk: string;
  /** Its project's id, which keeps it apart in Ceph. */
  namespace: string;
  /** The blob that it is an overlay on. */
  digest: string | null;
  /** It is known to exist, and so must never be made anew. */
  made: boolean;
  /** Every host that may have made it. */
  visited: readonly string[];
  /** Its size counts against its pool. */
  reserved: boolean;
  /** What a job is adding to its size, which is reserved already. */
  growingByMiB: number;
  /** What it may have been made with, and cannot shrink below. */
  leastMiB: number;
  /** The ids that it had before it left the trash, until a host is known to have renamed it. */
  formerly: readonly string[];
  /** The Ceph clients of fenced runs, until a host is known to have blocklisted them. */
  barred: readonly string[];
  /** The snapshots in it. A root disk also has the files of their saved memory. */
  snapshots: readonly Readonly<{ tag: string; memory?: string }>[];
  /** An agent of 0.1.0 could not open it. */
  layered: boolean;
  /** A guest has executed from it with a TPM. That one's state lies beside it, and must never be made anew. */
  hasTpmState: boolean;
  /** The copy that a job or a migration is making, which will take its place. */
  movingTo: Location | null;
  /** An instant restore has yet to fill it. What it lacks is read from this disk of this backup. */
  behind: Readonly<{ backup: string; disk: string }> | null;
}>;

/** A volume as a decider knows it, which may be before it is in the log. */
export type VolumeDraft = Readonly<{ id: string; removed: boolean }> & Summary & Status;
export type Volume = Stamp & VolumeDraft;

export const VOLUME_EVENTS = {
  'volume.created': 'A volume was asked for, by itself or as a disk of an instance',
  'volume.changed': 'Its name, size, snapshots or other details changed',
  'volume.placed': 'A host was told to make it, or has made it',
  'volume.attached': 'An instance has it',
  'volume.detached': 'No instance has it',
  'volume.moving': 'Room is held for a copy that is to take its place',
  'volume.moved': 'It is in another pool, or on another host',
  'volume.reverted': 'Its data was put back to a snapshot',
  'volume.backed-up': 'Its data is in a new backup',
  'volume.trashed': 'It went to the trash',
  'volume.restored': 'It left the trash',
  'volume.destroyed': 'It has ended for good',
} as const;

export type VolumeFact = Fact<keyof typeof VOLUME_EVENTS, Summary & Readonly<{ status: Status }>>;

export const BLANK_VOLUME = {
  ...{ host: null, image: null, instance: null, shortName: null, keep: false, protected: false, trash: null },
  ...{ digest: null, made: false, visited: [], reserved: false, leastMiB: 0, formerly: [], barred: [] },
  ...{
    snapshots: [],
    layered: false,
    hasTpmState: false,
    movingTo: null,
    behind: null,
    growingByMiB: 0,
    removed: false,
  },
} as const satisfies Partial<VolumeDraft>;

function typeOf(before: VolumeDraft | undefined, after: VolumeDraft): VolumeFact['type'] {
  if (!before) return 'volume.created';
  if (after.removed) return 'volume.destroyed';
  if (before.trash !== after.trash) return after.trash === null ? 'volume.restored' : 'volume.trashed';
  if (before.instance !== after.instance) return after.instance === null ? 'volume.detached' : 'volume.attached';
  if (before.disk !== after.disk || before.pool !== after.pool) return 'volume.moved';
  if (!before.movingTo && after.movingTo) return 'volume.moving';
  return before.made === after.made && before.visited === after.visited ? 'volume.changed' : 'volume.placed';
}

function factOf(type: VolumeFact['type'], volume: VolumeDraft): VolumeFact {
  const { name, project, pool, host, sizeMiB, image, instance, shortName, keep, trash } = volume;
  const { disk, namespace, digest, made, visited, reserved, leastMiB, formerly, barred, snapshots } = volume;
  const { layered, hasTpmState, movingTo, behind, growingByMiB } = volume;
  const status = {
    disk,
    namespace,
    digest,
    made,
    visited,
    reserved,
    leastMiB,
    formerly,
    barred,
    snapshots,
    layered,
    hasTpmState,
    movingTo,
    behind,
    growingByMiB,
  };
  const data = {
    name,
    project,
    pool,
    host,
    sizeMiB,
    image,
    instance,
    shortName,
    keep,
    protected: volume.protected,
    trash,
    status,
  };
  return { type, stream: streamOf('volume', volume.id), data };
}

export const volumeCreated = (volume: VolumeDraft): VolumeFact => factOf('volume.created', volume);

export const volumeReverted = (volume: VolumeDraft): VolumeFact => factOf('volume.reverted', volume);

export const volumeBackedUp = (volume: VolumeDraft): VolumeFact => factOf('volume.backed-up', volume);

/** The event is named for the weightiest of the changes. */
export function volumeChanged(before: VolumeDraft, changes: Partial<VolumeDraft>): VolumeFact {
  const after = { ...before, ...changes };
  return factOf(typeOf(before, after), after);
}

export const volumeIn = ({ type, data: { status, ...summary } }: VolumeFact, id: string): VolumeDraft =>
  Object.assign(summary, status, { id, removed: type === 'volume.destroyed' });

export function evolveVolume(volume: Volume | undefined, event: VolumeFact & Logged): Volume {
  const { id, serial, createdAt } = volume ?? firstStamp(event);
  return Object.assign(volumeIn(event, id), { serial, createdAt }, nextStamp(event));
}

/** The saved memory of a snapshot is named for the copy of the root disk that it is made or copied with. */
export const snapshotMemoryId = (disk: string, tag: string): string => `${disk}_${tag}`;

/** The volume once its copy has taken its place. */
export const movedTo = (
  { snapshots, layered, pool, trash }: VolumeDraft,
  location: Location,
  by: string,
): Partial<VolumeDraft> => ({
  ...location,
  layered: layered || snapshots.length > 0 || !isBuiltInPool(pool),
  ...{ movingTo: null, made: true, reserved: trash === null, visited: [by], formerly: [], barred: [] },
  snapshots: snapshots.map(({ tag, memory }) =>
    memory ? { tag, memory: snapshotMemoryId(location.disk, tag) } : { tag },
  ),
});

/** What its data is called in a purge. */
export function purgeIdsOf({ pool, namespace, disk, formerly, snapshots }: VolumeDraft): string[] {
  const memories = snapshots.flatMap(({ memory }) => (memory ? purgeIdOf(pool, memory) : []));
  return [...[disk, ...formerly].map((id) => purgeIdOf(pool, id, namespace)), ...memories];
}

export const filesOfVolume = (volume: VolumeDraft): HostFile[] =>
  volume.removed ? [] : purgeIdsOf(volume).flatMap((id) => volume.visited.map((host) => ({ host, id })));

/** The files of the copy that this host is making. */
export const filesOfCopy = (volume: VolumeDraft, by: string): HostFile[] =>
  volume.movingTo ? filesOfVolume({ ...volume, ...movedTo(volume, volume.movingTo, by) }) : [];
