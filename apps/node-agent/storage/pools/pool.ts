// What a kind of storage must implement. Each kind is a folder beside this file, and `openPools` makes a host's pools.
//
// Images, UEFI variables, the order of a job's steps and its undoing are the same for every kind, and lie above this.
// An agent may be killed in any call, so each must be safe to repeat.
import type { PassFile } from '../../system/jail';

/** A place where disks live. */
export interface Pool {
  /** Why it takes no new work, as of the last `freeMiB`. */
  readonly fault: string | undefined;
  /** From then on this host sees all that others have made. Rejects if it has no real storage, as at a bare mount point. */
  refresh(): Promise<void>;
  /** The disk may or may not exist. */
  disk(id: string): Disk;
  /** Where a plain file that belongs to this id goes. Every host that has the disk must find it there. */
  fileOf(id: string, kind: 'console' | 'vars' | 'memory'): string;
  /** Never rejects, and does not wait long for storage that hangs. */
  freeMiB(): Promise<number>;
  /** The file names of the cached images that must stay for the sake of its disks. */
  imagesInUse(): Promise<string[]>;
  /** The agent is stopping, and must not wait for storage that hangs. */
  close(): Promise<void>;
}

/** One disk. An `image` is the path of the cached image that the disk is based on. */
export interface Disk {
  /** Names it in messages, and in reports of progress. */
  readonly location: string;
  /** Other hosts reach it too. */
  readonly isShared: boolean;
  exists(): Promise<boolean>;
  /** Leaves alone a disk that is there, since another host may have made and booted it. */
  create(bytes: number, image: string | null): Promise<void>;
  /** Never shrinks it. */
  grow(bytes: number): Promise<void>;
  /** Deletes it with the files of `fileOf`. Rejects while any process has it open. */
  remove(): Promise<void>;
  /** What it can still grow by. */
  freeBytes(): Promise<number>;
  /** QEMU's `-blockdev` options that open it as `node`, above a node that `fileNodeOf` names. */
  blockdev(node: string, image: string | null, pass: PassFile): object;
  /** How qemu-img is to open it. */
  asArgument(image: string | null, pass: PassFile): string;

  // These are for a disk that no guest has open.
  hasSnapshot(tag: string): Promise<boolean>;
  takeSnapshot(tag: string): Promise<void>;
  applySnapshot(tag: string): Promise<void>;
  deleteSnapshot(tag: string): Promise<void>;
}
