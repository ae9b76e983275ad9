// A charm is read in memory and never unpacked, so these limits bound what one upload can take.
import { Failure } from '#libs/runtime';

export type Content =
  | Readonly<{ kind: 'folder' }>
  | Readonly<{ kind: 'file'; bytes: Buffer; isExecutable: boolean }>
  | Readonly<{ kind: 'symlink'; target: string }>;

/** As an archive has it: the path is not yet checked. */
export type Entry = Readonly<{ path: string; content: Content }>;

/** By path from the charm's root, with every folder on the way. */
export type Tree = ReadonlyMap<string, Content>;

const MAX_CONTENT_MIB = 64;
const MAX_ENTRIES = 10_000;

/** Leaves room for a tar's headers and padding. */
export const MAX_ARCHIVE_BYTES = (MAX_CONTENT_MIB + 32) * 2 ** 20;

export class TooLarge extends Failure {
  constructor(cause = `a charm's files can have ${MAX_CONTENT_MIB} MiB in all`) {
    super(cause);
  }
}

export function checkCount(entries: number): void {
  if (entries > MAX_ENTRIES) throw new TooLarge(`a charm can have ${MAX_ENTRIES} files, folders and links in all`);
}

/** Is told of each entry before it is read. */
export class Allowance {
  private entries = 0;
  private sizeBytes = 0;

  spend(sizeBytes: number): void {
    checkCount(++this.entries);
    this.sizeBytes += sizeBytes;
    if (this.sizeBytes > MAX_CONTENT_MIB * 2 ** 20) throw new TooLarge();
  }
}

/** What version control and macOS leave among people's files. */
export const isLitter = (name: string): boolean => /^(\.(git|hg|svn|bzr|DS_Store|_.*)|CVS|__MACOSX)$/.test(name);

export const hasRunBit = (mode: number): boolean => (mode & 0o111) !== 0;

/** The path may be of any length, and hold anything. */
export const badEntry = (path: string, cause: string): Failure =>
  new Failure(`${JSON.stringify(path.slice(0, 200)).slice(1, -1)}: ${cause}`);

export const notAFile = (path: string): Failure => badEntry(path, 'a charm can hold only files, folders and links');
