import type { NbdTarget, ReadableDisk } from '#libs/nbd';
import type { S3Login } from '#libs/restic';

/** `url` is an absolute path, or `s3://BUCKET/PATH`. */
export type StoreAccess = Readonly<{ url: string; password: string; maxMiBPerSecond: number | null; s3?: S3Login }>;

export type Watch = Readonly<{ signal: AbortSignal; onProgress(doneBytes: number, totalBytes: number | null): void }>;

export type SnapshotInfo = Readonly<{ id: string; original: string | null; timeMs: number; tags: readonly string[] }>;

/** `sizeBytes` is that of the disks, or of the one file. `storedBytes` is what the new blobs take in the store. */
export type Saved = Readonly<{ snapshot: string; sizeBytes: number; readBytes: number; storedBytes: number }>;

export type Label = Readonly<{ hostname: string; tags: readonly string[]; timeMs: number }>;

export type DiskToBackUp = Readonly<{
  file: string;
  source: NbdTarget;
  /** A snapshot that has this `file`. */
  parent: string | null;
  /** Since the parent. `blocks` has a bit for each MiB, lowest first, and what lies past its end counts as changed. */
  changes: Readonly<{ bitmap: string }> | Readonly<{ blocks: Buffer }> | null;
}>;

export interface Store {
  /** Gives the repository's id. It makes one only with `create`, and only where there is nothing. */
  open(options: Readonly<{ create: boolean; signal: AbortSignal }>): Promise<string>;
  /**
   * Works under a shared lock, and fails if that lapses or is removed. A backup stores again what only `damagedPacks`
   * hold, and a read tries those last.
   */
  withLock<T>(
    options: Readonly<{ signal: AbortSignal; damagedPacks: readonly string[] }>,
    work: (session: Session) => Promise<T>,
  ): Promise<T>;
  /** Removes locks that are stale, those of workers that are gone, and those of restic programs that died here. */
  clearLocks(isGone: (holder: string) => boolean): Promise<void>;
  /** Gives restic's complaint, or null if the repository is sound. Rejects if it could not be checked. */
  check(options: Readonly<{ readData: boolean }> & Watch): Promise<string | null>;
  /** Those that are gone already are no error. */
  forget(snapshots: readonly string[], watch: Watch): Promise<void>;
  prune(watch: Watch): Promise<void>;
  /** Gives each copy's id by its source's. A snapshot that neither store has is left out. It may be repeated. */
  copyTo(target: Store, snapshots: readonly string[], watch: Watch): Promise<Map<string, string>>;
  /**
   * Saves each pack's good blobs, and moves the pack to damaged/. One that now reads sound is left. Damaged index and
   * snapshot files go there too. It may be killed at any point and repeated.
   */
  repair(packs: readonly string[], watch: Watch): Promise<void>;
}

export interface Session {
  /** Given when the lock is lost, or its work is stopped or over. */
  readonly signal: AbortSignal;
  snapshots(): Promise<SnapshotInfo[]>;
  files(snapshot: string): Promise<{ name: string; bytes: number }[]>;
  readFile(snapshot: string, name: string): AsyncIterable<Buffer>;
  /** Writes one snapshot. It reads no hole, and no block that the parent is known to have as it is. */
  backUp(
    backup: Readonly<{ label: Label; files: Readonly<Record<string, Buffer>>; disks: readonly DiskToBackUp[] }>,
    watch: Watch,
  ): Promise<Saved>;
  /** Writes one snapshot of one file. Each piece begins a blob, and a long one is cut at each MiB. */
  saveFile(file: Readonly<{ label: Label; name: string; pieces: AsyncIterable<Buffer> }>, watch: Watch): Promise<Saved>;
  /** The targets must read as zeros. They have been flushed when it resolves. */
  restore(
    snapshot: string,
    disks: readonly Readonly<{ file: string; target: NbdTarget }>[],
    watch: Watch,
  ): Promise<void>;
  /** The disk can be read until the session ends. */
  openDisk(snapshot: string, file: string): Promise<ReadableDisk>;
  /** Reads every blob of these snapshots, or every pack if null. Gives the packs that are damaged or missing. */
  findDamagedPacks(snapshots: readonly string[] | null, watch: Watch): Promise<string[]>;
  /** Those that are gone, or need a blob that neither lies outside the damaged packs nor reads sound inside one. */
  findBroken(snapshots: readonly string[], packs: readonly string[]): Promise<string[]>;
}
