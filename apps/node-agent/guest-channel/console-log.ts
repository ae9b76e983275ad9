// QEMU appends a guest's serial output to a file for as long as it runs, and cannot be told to move to another. So the
// log is kept short by copying its end aside and emptying it, which may lose what a noisy guest prints in that instant.
// The part set aside says how much had been printed by then, so a place in the output keeps its number for good.
import { Failure, orIfAbsent } from '#libs/runtime';
import { files } from '../system/files';

type ConsoleChunk = Readonly<{ output: Buffer; cursor: string }>;

export const KEPT_BYTES = 256 << 10;
const TRIM_AT_BYTES = 4 * KEPT_BYTES;
const RECENT_BYTES = 4 << 10;
const CHUNK_BYTES = 64 << 10;

const OLDER_HEADER = /^trimmed at (\d+)\n/;
const HEADER_BYTES = 32;
const NOTHING = Buffer.alloc(0);

/** Places in all that was ever printed: the older part ends at `trimmedAt`, where the log itself begins. */
type Extent = Readonly<{ inode: string; trimmedAt: number; end: number }>;

/** The inode tells a log from the one that the guest had on another host. */
type Cursor = Readonly<{ inode: string; at: number }>;

const olderPart = (log: string): string => `${log}.old`;

function parseCursor(text: string): Cursor {
  const [, inode, at] = /^(\d{1,20}):(\d{1,15})$/.exec(text) ?? [];
  if (!inode || !at) throw new Failure('That is not a cursor into a console.');
  return { inode, at: Number(at) };
}

function startOf(cursor: Cursor | null, { inode, trimmedAt, end }: Extent): number {
  if (!cursor) return Math.max(0, end - RECENT_BYTES);
  if (cursor.inode !== inode || cursor.at > end) return trimmedAt;
  return Math.max(cursor.at, trimmedAt - KEPT_BYTES);
}

const readAt = async (path: string, position: number, length: number): Promise<Buffer> =>
  length > 0 ? orIfAbsent(NOTHING, files.readAt(path, position, length)) : NOTHING;

async function extentOf(log: string): Promise<Extent> {
  const header = await readAt(olderPart(log), 0, HEADER_BYTES);
  const trimmedAt = Number(OLDER_HEADER.exec(header.toString('latin1'))?.[1] ?? 0);
  const found = await files.stat(log);
  return { inode: found?.inode ?? '0', trimmedAt, end: trimmedAt + (found?.bytes ?? 0) };
}

/** `from` is at most `KEPT_BYTES` before the log itself. */
async function readRange(log: string, { trimmedAt }: Extent, from: number, to: number): Promise<Buffer> {
  const older = from < trimmedAt ? await readAt(olderPart(log), 0, HEADER_BYTES + KEPT_BYTES) : NOTHING;
  const start = Math.max(from, trimmedAt);
  const newer = await readAt(log, start - trimmedAt, to - start);
  return Buffer.concat([older.subarray(from - trimmedAt).subarray(0, to - from), newer]);
}

/** Reads and trims logs, one thing at a time for each, so that no reader sees half of a trim. */
export class ConsoleLogs {
  private readonly turns = new Map<string, Promise<unknown>>();

  newest(log: string): Promise<Buffer> {
    return this.inTurn(log, (extent) => readRange(log, extent, Math.max(0, extent.end - KEPT_BYTES), extent.end));
  }

  trim(log: string): Promise<void> {
    return this.inTurn(log, async ({ trimmedAt, end }) => {
      if (end - trimmedAt < TRIM_AT_BYTES) return;
      // With room for what has been printed since the log was measured.
      const tail = await readAt(log, end - trimmedAt - KEPT_BYTES, 2 * KEPT_BYTES);
      // Emptied first: that keeps the instant short, and works on a disk that the log has filled.
      await files.truncate(log);
      const header = Buffer.from(`trimmed at ${end - KEPT_BYTES + tail.length}\n`);
      await files.writeDurably(olderPart(log), Buffer.concat([header, tail.subarray(-KEPT_BYTES)]));
    });
  }

  /** What follows the cursor, as soon as there is any. A reader that has fallen behind the trimming skips ahead. */
  async follow(log: string, cursor: string | null, waitMs: number): Promise<ConsoleChunk> {
    const deadline = performance.now() + waitMs;
    for (let from = cursor; ;) {
      const { logBytes, ...chunk } = await this.chunkAfter(log, from);
      const leftMs = deadline - performance.now();
      if (chunk.output.length > 0 || leftMs <= 0) return chunk;
      await files.awaitChange(log, logBytes, leftMs);
      from = chunk.cursor;
    }
  }

  private chunkAfter(log: string, cursor: string | null): Promise<ConsoleChunk & Readonly<{ logBytes: number }>> {
    return this.inTurn(log, async (extent) => {
      const from = startOf(cursor === null ? null : parseCursor(cursor), extent);
      const output = await readRange(log, extent, from, Math.min(extent.end, from + CHUNK_BYTES));
      return { output, cursor: `${extent.inode}:${from + output.length}`, logBytes: extent.end - extent.trimmedAt };
    });
  }

  private inTurn<T>(log: string, work: (extent: Extent) => Promise<T>): Promise<T> {
    const result = (this.turns.get(log) ?? Promise.resolve()).then(() => extentOf(log)).then(work);
    const turn = Promise.allSettled([result]).then(() => {
      if (this.turns.get(log) === turn) this.turns.delete(log);
    });
    this.turns.set(log, turn);
    return result;
  }
}
