import type { Folder } from '../format/names';

/** No file of a repository is larger. A pack of restic's is at most 128 MiB, and one blob. */
export const MAX_FILE_BYTES = 512 << 20;

/** Where a repository's files lie. Paths are relative to its root. */
export interface Backend {
  /** The ids of the files. */
  list(folder: Folder): Promise<string[]>;
  /** Some of the names in the root. */
  listRoot(): Promise<string[]>;
  /** Gives `undefined` if there is no such file. */
  load(path: string): Promise<Buffer | undefined>;
  /** Says whether the file is there, and was long enough to fill the buffer. */
  loadPart(path: string, offset: number, into: Buffer): Promise<boolean>;
  /**
   * The file appears whole or not at all, and has reached the disk when this resolves. `confirm` is the last thing to be
   * done before it appears, and may reject.
   */
  save(path: string, bytes: Buffer, sha256: string, confirm?: () => Promise<void>): Promise<void>;
  /** A file that is gone already is no error. */
  remove(path: string): Promise<void>;
  /** Sets space aside, if a full store could not be pruned without it. `blobs` is how many the index lists. */
  keepRoomToPrune?(blobs: number): Promise<void>;
}
