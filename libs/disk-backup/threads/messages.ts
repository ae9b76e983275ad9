// What the main thread and the others say to each other.
import type { NbdTarget } from '#libs/nbd';
import type { Copy, Pack, Place, TreeFile } from '#libs/restic';

/** A disk of one job. Each thread makes its own connection to it, and keeps that until it is told to hang up. */
export type Link = Readonly<{ id: string; target: NbdTarget; bytes: number }>;

/** The copies of one blob, in the order to try them. */
export type Copies = readonly Copy[];

/** The id of each blob that was given, and the packs that hold those that were new. */
export type Stored = Readonly<{ ids: readonly string[]; packs: readonly Pack[] }>;

export type Tasks = {
  /** It stops when its pack is full, so it may give fewer ids than there are blocks. */
  saveBlocks: { input: { link: Link; blocks: readonly number[] }; result: Stored };
  saveBytes: { input: { bytes: Uint8Array; lengths: readonly number[] }; result: Stored };
  saveTree: { input: { files: readonly TreeFile[]; timeMs: number }; result: Stored };
  readTree: { input: Copies; result: TreeFile[] };
  readBlob: { input: Copies; result: Uint8Array };
  restoreBlobs: { input: { link: Link; blobs: readonly { offset: number; copies: Copies }[] }; result: null };
  /** Gives those that are damaged. */
  checkCopies: { input: Copies; result: Copy[] };
  /** Gives what is wrong with it. */
  checkPack: { input: Pack; result: string | undefined };
};

export type TaskName = keyof Tasks;
export type Access = Readonly<{ place: Place; key: Uint8Array }>;
export type Task<N extends TaskName = TaskName> = Access & Readonly<{ name: N; input: Tasks[N]['input'] }>;

export type ToThread =
  | { kind: 'run'; number: number; task: Task }
  | { kind: 'cancel'; number: number }
  | { kind: 'answer'; question: number; areNew: readonly boolean[] }
  | { kind: 'hang-up'; link: string }
  | { kind: 'end' };

export type FromThread =
  | { kind: 'done'; number: number; result: Tasks[TaskName]['result'] }
  | { kind: 'failed'; number: number; message: string; isFailure: boolean; packs: readonly string[] | undefined }
  | { kind: 'progress'; number: number; bytes: number }
  /** Asks which of these blobs it is to store. */
  | { kind: 'claim'; number: number; question: number; ids: readonly string[] };
