// Writes what is unpacked, with holes where it has zeros, and stops at the limits.
import { type FileHandle, open } from 'node:fs/promises';
import { MIB, outOfRoom, sizeInWords, type Slice, TooLarge } from './disk';

const BLOCK_BYTES = 16 * 1024;
const ZEROS = Buffer.alloc(BLOCK_BYTES);

/** `maxBytes` is for each file, and counts its holes. `roomBytes` is for the data of all files together. */
export type UnpackLimits = Readonly<{ maxBytes: number; roomBytes: number }>;

/** All files together may be this many times `maxBytes`, since each layer of packing counts the same data again. */
const TOTAL_FACTOR = 4;

export class Budget {
  private unpackedBytes = 0;
  private writtenBytes = 0;

  constructor(private readonly limits: UnpackLimits) {}

  requireSize(bytes: number): void {
    const { maxBytes } = this.limits;
    if (bytes > maxBytes) throw new TooLarge(`would unpack to more than ${sizeInWords(maxBytes)}, which is the limit`);
  }

  /** Zeros take no room, but they take time. */
  count(bytes: number): void {
    this.requireSize((this.unpackedBytes += bytes) / TOTAL_FACTOR);
  }

  hasRoomFor(bytes: number): boolean {
    return this.writtenBytes + bytes <= this.limits.roomBytes;
  }

  spend(bytes: number): void {
    if ((this.writtenBytes += bytes) > this.limits.roomBytes) throw outOfRoom('There is no room to unpack it.');
  }
}

export class SparseFile {
  private readonly buffer = Buffer.allocUnsafe(MIB);
  private filled = 0;
  private position = 0;
  hasData = false;

  private constructor(
    private readonly file: FileHandle,
    private readonly budget: Budget,
  ) {}

  static async make(path: string, budget: Budget, fill: (file: SparseFile) => Promise<void>): Promise<Slice> {
    const file = await open(path, 'wx', 0o600);
    try {
      const sparse = new SparseFile(file, budget);
      await fill(sparse);
      await sparse.flush();
      await file.truncate(sparse.sizeBytes);
      return { path, offset: 0, sizeBytes: sparse.sizeBytes };
    } finally {
      await file.close();
    }
  }

  get sizeBytes(): number {
    return this.position + this.filled;
  }

  async write(chunk: Buffer): Promise<void> {
    this.budget.requireSize(this.sizeBytes + chunk.length);
    this.budget.count(chunk.length);
    for (let at = 0; at < chunk.length;) {
      const copied = chunk.copy(this.buffer, this.filled, at);
      at += copied;
      if ((this.filled += copied) === this.buffer.length) await this.flush();
    }
  }

  /** Has a program write all of it, with its own holes. */
  async fillBy(sizeBytes: number, write: (descriptor: number) => Promise<void>): Promise<void> {
    this.budget.count(sizeBytes);
    await write(this.file.fd);
    const { size, blocks } = await this.file.stat();
    this.budget.spend(Math.min(size, blocks * 512));
    this.position = size;
  }

  /** Leaves a hole up to there. */
  async skipTo(offset: number): Promise<void> {
    this.budget.requireSize(offset);
    await this.flush();
    this.position = offset;
  }

  private async flush(): Promise<void> {
    let start = 0;
    for (let at = 0; at < this.filled; at += BLOCK_BYTES) {
      const end = Math.min(at + BLOCK_BYTES, this.filled);
      if (this.buffer.compare(ZEROS, 0, end - at, at, end) !== 0) continue;
      await this.store(start, at);
      start = end;
    }
    await this.store(start, this.filled);
    [this.position, this.filled] = [this.sizeBytes, 0];
  }

  private async store(start: number, end: number): Promise<void> {
    this.budget.spend(end - start);
    this.hasData ||= end > start;
    for (let at = start; at < end;)
      at += (await this.file.write(this.buffer, at, end - at, this.position + at)).bytesWritten;
  }
}
