import type { ReadableDisk } from '#libs/nbd';
import { ZEROS } from './blocks';
import type { StoredFile } from './snapshot-reader';

const CACHED_BLOBS = 32;
const READ_AHEAD_BLOBS = 4;

/** Reads a stored file at any offset. A guest reads a few KiB at a time, and a copy reads on and on. */
export class CachedDisk implements ReadableDisk {
  readonly bytes: number;
  /** The one that was used longest ago comes first. */
  private readonly cache = new Map<number, Promise<Buffer>>();

  constructor(
    private readonly file: StoredFile,
    private readonly signal: AbortSignal,
  ) {
    this.bytes = file.bytes;
  }

  readonly read = async (offset: number, length: number): Promise<Buffer> => {
    const { file } = this;
    this.signal.throwIfAborted();
    if (offset < 0 || offset + length > this.bytes) throw new RangeError('A read lies outside the disk');
    if (length === 0) return Buffer.alloc(0);
    const [first, last] = [file.blobAt(offset), file.blobAt(offset + length - 1)];
    const parts = Array.from({ length: last - first + 1 }, async (_, at) => {
      const start = file.offsetOf(first + at);
      return (await this.load(first + at)).subarray(Math.max(offset - start, 0), offset + length - start);
    });
    if (this.cache.has(first - 1)) {
      for (let blob = last + 1; blob <= last + READ_AHEAD_BLOBS && blob < file.count; blob++) void this.load(blob);
    }
    return Buffer.concat(await Promise.all(parts));
  };

  readonly extentAt: ReadableDisk['extentAt'] = (offset, maxLength) => {
    const { file } = this;
    let end = file.blobAt(offset);
    const isZero = file.isZero(end);
    while (end < file.count && file.offsetOf(end) < offset + maxLength && file.isZero(end) === isZero) end++;
    return { length: Math.min(file.offsetOf(end) - offset, maxLength), isZero };
  };

  private load(blob: number): Promise<Buffer> {
    if (this.file.isZero(blob)) return Promise.resolve(ZEROS);
    let loading = this.cache.get(blob);
    if (!loading) {
      loading = this.file.read(blob);
      loading.catch(() => this.cache.delete(blob));
    }
    this.cache.delete(blob);
    this.cache.set(blob, loading);
    const [oldest = blob] = this.cache.keys();
    if (this.cache.size > CACHED_BLOBS) this.cache.delete(oldest);
    return loading;
  }
}
