// One restic snapshot, or the attempt to make one. Each event holds the whole backup.
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { IndexedRegistry } from '../../basics/registry';

export const BACKUP_STATES = ['queued', 'running', 'done', 'failed', 'damaged', 'deleting'] as const;

export const BACKUP_KINDS = ['instance', 'volume', 'control-plane'] as const;

export const CONSISTENCIES = ['quiesced', 'crash'] as const;

/** What the control plane's backups are said to be of. */
export const CONTROL_PLANE = { id: 'control-plane', name: 'control-plane' } as const;

/** `volume` is the id of the one that it was read from, if that was in this cluster. */
export type BackedUpDisk = Readonly<{ name: string; sizeMiB: number; volume: string | null }>;

/** What is known of a backup once it is in its store. */
export type Stored = Readonly<{
  /** restic's id for it. */
  snapshot: string;
  /** The id that the snapshot had where it was made, which its copies share. */
  original: string;
  /** The instant that it is of. */
  at: number;
  consistency: (typeof CONSISTENCIES)[number];
  whyNotQuiesced: string | null;
  disks: readonly BackedUpDisk[];
  sizeBytes: number;
  /** Both are null for one that was copied or found. */
  readBytes: number | null;
  storedBytes: number | null;
  /** What its disks have kept track of their changes since. */
  checkpoint: string | null;
}>;

type Summary = Readonly<{
  kind: (typeof BACKUP_KINDS)[number];
  /** Null for the control plane. */
  project: string | null;
  subject: Readonly<{ id: string; name: string }>;
  store: string;
  plan: Readonly<{ id: string; name: string }> | null;
  /** That it is still `queued` is worked out from its job. */
  state: Exclude<(typeof BACKUP_STATES)[number], 'queued'>;
  reason: string | null;
  /** The job that made it, if this cluster did. */
  job: string | null;
  stored: Stored | null;
  verifiedAt: number | null;
  bootTest: Readonly<{ at: number; error: string | null }> | null;
}>;

export type BackupDraft = Readonly<{ id: string }> & Summary;
export type Backup = Stamp & BackupDraft & Readonly<{ removed: boolean }>;

/** One that is in its store. */
export type StoredBackup<Of extends BackupDraft = Backup> = Of & Readonly<{ stored: Stored }>;

export const isStored = <Of extends BackupDraft>(backup: Of): backup is StoredBackup<Of> => backup.stored !== null;

/** It is in its store, and nothing is known to be wrong with its data. */
export const isGood = <Of extends BackupDraft>(backup: Of): backup is StoredBackup<Of> =>
  backup.state === 'done' && isStored(backup);

export const newestFirst = (a: StoredBackup<BackupDraft>, b: StoredBackup<BackupDraft>): number =>
  b.stored.at - a.stored.at;

export const BLANK_BACKUP = { plan: null, reason: null, job: null, stored: null, verifiedAt: null, bootTest: null };

const BACKUP_EVENTS = {
  'backup.created': 'A backup was asked for, or its plan was due',
  'backup.done': 'It is in its store',
  'backup.failed': 'It could not be made',
  'backup.copied': 'It is the copy of a backup in another store',
  'backup.found': 'A scan found it in its store',
  'backup.verified': 'All its data was read, and is sound',
  'backup.damaged': 'Some of its data is damaged or missing',
  'backup.mended': 'The data that it lacked has been stored again',
  'backup.tested': 'It was booted, or that failed',
  'backup.deleting': 'It is to be removed from its store',
  'backup.deleted': 'It is no longer listed',
} as const;

export type BackupFact = Fact<keyof typeof BACKUP_EVENTS, Summary>;

export function backupFact(type: BackupFact['type'], backup: BackupDraft, changes: Partial<Summary> = {}): BackupFact {
  const { kind, project, subject, store, plan, state, reason, job, stored, verifiedAt, bootTest } = backup;
  const data = { kind, project, subject, store, plan, state, reason, job, stored, verifiedAt, bootTest, ...changes };
  return { type, stream: streamOf('backup', backup.id), data };
}

const evolveBackup = (backup: Backup | undefined, event: BackupFact & Logged): Backup => ({
  ...(backup ?? firstStamp(event)),
  ...nextStamp(event),
  ...event.data,
  removed: event.type === 'backup.deleted',
});

const TROUBLED = 'troubled';

function ownersOf({ project, subject, store, state, stored, bootTest }: Backup): string[] {
  const isTroubled = state === 'failed' || state === 'damaged' || !!bootTest?.error;
  return [
    ...[`of/${subject.id}`, `store/${store}`, `${state}/${store}`],
    ...(stored?.disks ?? []).flatMap(({ volume }) => (volume === null ? [] : `volume/${volume}`)),
    ...(project !== null && state !== 'failed' && state !== 'deleting' ? [`project/${project}`] : []),
    ...(isTroubled ? [TROUBLED] : []),
  ];
}

export class Backups extends IndexedRegistry<Backup> {
  constructor() {
    super(({ id, project }) => ({ name: id, project: project ?? undefined }), ownersOf);
  }

  /** Those that failed, are damaged, or did not boot. */
  get troubled(): Backup[] {
    return this.of(TROUBLED);
  }

  /** By the id of an instance or a volume. */
  ofSubject(id: string): Backup[] {
    return this.of(`of/${id}`);
  }

  inStore(store: string, state?: Backup['state']): Backup[] {
    return this.of(`${state ?? 'store'}/${store}`);
  }

  hasAnyIn(store: string, state: Backup['state']): boolean {
    return this.hasAnyOf(`${state}/${store}`);
  }

  withVolume(id: string): Backup[] {
    return this.of(`volume/${id}`);
  }

  /** How many count toward its quota. */
  countIn(project: string): number {
    return this.countOf(`project/${project}`);
  }
}

export const BACKUP_KIND: EntityKind<Backup, BackupFact, Backups> = {
  events: BACKUP_EVENTS,
  evolve: evolveBackup,
  newRegistry: () => new Backups(),
};
