// Copies files of any size in pieces, so that a copy shows progress, can be aborted, and takes little memory.
import { Failure } from '#libs/runtime';
import { files } from '../system/files';
import { withProgress } from './progress';

const PIECE_BYTES = 16 << 20;
const PIECES_AT_ONCE = 3;

/** One sync at the end could take minutes, and would show no progress. */
export const SYNC_EVERY_BYTES = 256 << 20;

/** Counts the bytes of one piece of work, which may be many files, as progress on `subjects`. */
export class Meter {
  private doneBytes = 0;
  private totalBytes = 0;

  constructor(
    private readonly subjects: readonly string[],
    readonly signal?: AbortSignal,
  ) {}

  expect(bytes: number): void {
    this.totalBytes += bytes;
  }

  /** Throws once the work is aborted. */
  add(bytes: number): void {
    this.signal?.throwIfAborted();
    this.doneBytes += bytes;
  }

  during<T>(work: Promise<T>): Promise<T> {
    return withProgress(
      this.subjects,
      () => ({
        doing: 'copying a disk',
        doneBytes: this.doneBytes,
        totalBytes: this.totalBytes >= this.doneBytes ? this.totalBytes : null,
      }),
      work,
    );
  }
}

/** Zeros become holes. The copy is on the storage when this resolves, and nothing writes to it once this rejects. */
export async function copyFile(from: string, to: string, meter: Meter): Promise<void> {
  const { length } = await files.usage(from);
  await files.create(to);
  await files.truncate(to, length);
  let next = 0;
  const copyPieces = async (): Promise<void> => {
    try {
      while (next < length) {
        const [at, bytes] = [next, Math.min(PIECE_BYTES, length - next)];
        next += bytes;
        await files.copyRanges(to, from, [{ from: at, to: at, bytes }]);
        if (at > 0 && at % SYNC_EVERY_BYTES === 0) await files.sync(to);
        meter.add(bytes);
      }
    } finally {
      next = length;
    }
  };
  const outcomes = await meter.during(Promise.allSettled(Array.from({ length: PIECES_AT_ONCE }, copyPieces)));
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  if ((await files.usage(from)).length < length) throw new Failure(`${from} was cut short while it was copied.`);
  await files.sync(to);
}
