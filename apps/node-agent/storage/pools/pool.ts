// What a kind of storage must implement. Each kind is a folder beside this file, and `Pools` makes a host's pools.
//
// Images, the files beside a disk, the order of a job's steps and its undoing are the same for every kind, and lie above
// this. An agent may be killed in any call, so each must be safe to repeat.
import type { DiskExport, DiskRef, PoolOrder } from '#libs/control';
import type { LiveGuest } from '../live-guest';
import type { Opening, Pass } from '../opening';

export type DiskAddress = Pick<DiskRef, 'id' | 'namespace'>;

export type Space = Readonly<{ totalMiB: number; freeMiB: number }>;

/** `bytes` is what it holds that the snapshot before it does not. */
export type Snapshot = Readonly<{ tag: string; bytes: number }>;

/** `digest` names the image that the disk is based on. */
export type DiskFacts = Readonly<{ bytes: number; digest: string | null; inUse: boolean }>;

export type SideFile = 'console' | 'vars' | 'tpm' | 'memory' | 'upload';

/** A place where disks live. */
export interface Pool {
  readonly kind: PoolOrder['kind'];
  /** Why it takes no new work, as of the last `space`. The words follow "On this host, ". */
  readonly fault: string | undefined;
  /** What a shared folder holds, to tell it from a bare mount point. */
  readonly folderId?: string | undefined;
  /** From then on this host sees all that others have made. Rejects if it has no real storage, as at a bare mount point. */
  refresh(): Promise<void>;
  /** The disk may or may not exist. */
  disk(address: DiskAddress): Disk;
  /** Every disk, in any order, without drafts. */
  list(): Promise<DiskAddress[]>;
  /** Where a plain file that belongs to this id goes. Every host that has the disk must find it there. */
  fileOf(id: string, kind: SideFile): string;
  /** Never rejects, and does not wait long for storage that hangs. */
  space(): Promise<Space>;
  /** The file names of the cached images that must stay for the sake of its disks. */
  imagesInUse(): Promise<string[]>;
  /** It has left the orders, or the agent is stopping. It must not wait for storage that hangs. */
  close(): Promise<void>;
}

/** One disk. An `image` is the path of the cached image that it is based on, and `guest` the QEMU that has it open. */
export interface Disk {
  /** Names it in messages, and in reports of progress. */
  readonly location: string;
  /** Other hosts reach it too. */
  readonly isShared: boolean;
  /** What it is before a move has filled it. */
  readonly draft: Draft;
  readonly checkpoints: Checkpoints;
  exists(): Promise<boolean>;
  /** Gives nothing if it does not exist. It works while a guest has the disk open. */
  describe(): Promise<DiskFacts | undefined>;
  /** Leaves alone a disk that is there, since another host may have made and booted it. */
  create(bytes: number, image: string | null, signal?: AbortSignal): Promise<void>;
  /** Never shrinks it. No guest has it open. */
  grow(bytes: number): Promise<void>;
  /** Deletes it with its snapshots and its draft, and leaves its clones whole. Rejects while any process has it open. */
  remove(): Promise<void>;
  /** Gives its id to the disk `id` of the same namespace, if that exists. */
  renameFrom(id: string): Promise<void>;
  /** What it can still grow by. */
  freeBytes(): Promise<number>;

  /** Keeps these Ceph clients from ever writing again. */
  bar(clients: readonly string[]): Promise<void>;
  /** The Ceph clients that have it open. */
  clients(): Promise<string[]>;
  /** The files that a QEMU which writes to it has locked. */
  lockedFiles(): Promise<string[]>;
  /** How QEMU or qemu-img opens it as `node`, a name of up to 10 characters. */
  open(node: string, image: string | null, pass: Pass): Promise<Opening>;
  /** The node that the guest's device writes to, if it has this disk open. A snapshot may change that. */
  nodeIn(guest: LiveGuest): Promise<string | undefined>;

  /** Oldest first. Without `guest` it still works while one has the disk open. A tag may have dots. */
  snapshots(guest?: LiveGuest): Promise<Snapshot[]>;
  /** No guest has it open. */
  takeSnapshot(tag: string, signal?: AbortSignal): Promise<void>;
  /** Gives the actions of a QMP `transaction` that take the snapshot. If they never run, `snapshots(guest)` lacks it. */
  stageSnapshot(tag: string, guest: LiveGuest): Promise<object[]>;
  /** Goes back to it, and keeps every snapshot. No guest has the disk open. */
  applySnapshot(tag: string): Promise<void>;
  /** Does nothing if there is none. Its clones stay whole. */
  deleteSnapshot(tag: string, guest?: LiveGuest): Promise<void>;
  /** Makes it, all at once and in constant time, from a snapshot of a disk in its pool. It gets no snapshots. */
  cloneFrom(source: Disk, tag: string): Promise<void>;
  /** Makes its snapshots such that a clone or a move can have them. Rejects if that needs `guest` to be stopped. */
  prepareToCopy(guest: LiveGuest | undefined, signal: AbortSignal): Promise<void>;
}

export type Changes = DiskExport['disks'][number]['changes'];

/** The instants since which a pool knows what has been written to a disk. A revert ends them all, and a clone has none. */
export interface Checkpoints {
  /** Whether one holds the disk as it was. If not, whoever reads that instant must keep a guest's writes out of sight. */
  readonly holdData: boolean;
  keepOnly(isKept: (tag: string) => boolean, guest?: LiveGuest): Promise<void>;
  /** No guest has the disk open. */
  take(tag: string): Promise<void>;
  /** Gives the action of a QMP `transaction` that takes it. */
  stage(tag: string, guest: LiveGuest): Promise<object>;
  /** At least all that differs between the two. Null if there is any doubt, since a backup will rest on it. */
  changes(since: string, until: string, guest?: LiveGuest, signal?: AbortSignal): Promise<Changes>;
  /** As `Disk.open`, but only to read. Unless they `holdData`, nothing may have been written since it was taken. */
  open(tag: string, node: string, image: string | null, pass: Pass): Promise<Opening>;
}

/** A disk that is being filled. It may or may not exist, and its disk does not exist until it is published. */
export interface Draft {
  /**
   * Makes it afresh, with the size of `source`, and says what is left to copy, as the `sync` of a mirror. With `top`, it
   * has all the source's frozen layers and snapshots. With `full`, it reads as zeros, whatever image it is opened on.
   */
  create(source: Disk, signal: AbortSignal): Promise<'top' | 'full'>;
  /** As `Disk.open`. Once it is published, the disk's `nodeIn` finds this node. */
  open(node: string, image: string | null, pass: Pass): Promise<Opening>;
  /** One atomic step, which works while a QEMU has the draft open. Rejects if it was discarded. It may be repeated. */
  publish(): Promise<void>;
  /** From then on no host can publish it. The disk's `exists` says whether one did. */
  discard(): Promise<void>;
}
