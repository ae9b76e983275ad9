// The file calls that move a disk's data, or free it. None follows a link at the end of a path: whoever can write to
// shared storage could otherwise have root copy or overwrite any file.
import { constants } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { codeOf } from '#libs/runtime';

const { O_DIRECT, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, O_WRONLY } = constants;

const BUFFER_BYTES = 1 << 20;
const BLOCK_BYTES = 1 << 16;
const ZERO_BLOCK = Buffer.alloc(BLOCK_BYTES);

export type Range = Readonly<{ from: number; to: number; bytes: number }>;

async function using<T>(path: string, flags: number, work: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path, flags | O_NONBLOCK | (process.geteuid?.() === 0 ? O_NOFOLLOW : 0));
  return work(file).finally(() => file.close());
}

/** The stretches of `bytes` that are not whole blocks of zeros. */
export function dataIn(bytes: Buffer): { start: number; end: number }[] {
  const stretches: { start: number; end: number }[] = [];
  for (let start = 0; start < bytes.length; start += BLOCK_BYTES) {
    const end = Math.min(start + BLOCK_BYTES, bytes.length);
    if (ZERO_BLOCK.compare(bytes, start, end, 0, end - start) === 0) continue;
    const last = stretches.at(-1);
    if (last?.end === start) last.end = end;
    else stretches.push({ start, end });
  }
  return stretches;
}

async function writeAll(file: FileHandle, position: number, bytes: Uint8Array): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}

async function readAll(file: FileHandle, position: number, into: Buffer): Promise<Buffer> {
  let done = 0;
  while (done < into.length) {
    const { bytesRead } = await file.read(into, done, into.length - done, position + done);
    if (bytesRead === 0) break;
    done += bytesRead;
  }
  return into.subarray(0, done);
}

export const writeAt = (path: string, position: number, bytes: Uint8Array): Promise<void> =>
  using(path, O_WRONLY, (file) => writeAll(file, position, bytes));

/**
 * Writes past the host's cache, which saves a copy and pushes out nothing that guests use. The kernel refuses that on some
 * file systems, and unless the position, the length and the memory are all aligned. The bytes then go through the cache.
 */
export const writeUncached = (path: string, position: number, bytes: Uint8Array): Promise<void> =>
  using(path, O_WRONLY | O_DIRECT, (file) => writeAll(file, position, bytes)).catch((error: unknown) => {
    if (codeOf(error) !== 'EINVAL') throw error;
    return writeAt(path, position, bytes);
  });

/** Gives less only at the end of the file. */
export const readData = (path: string, position: number, length: number): Promise<Buffer> =>
  using(path, O_RDONLY, (file) => readAll(file, position, Buffer.allocUnsafe(length)));

/** Zeros are not written, so the ranges of `path` must read as zeros before. */
export const copyRanges = (path: string, source: string, ranges: readonly Range[]): Promise<void> =>
  using(source, O_RDONLY, (input) =>
    using(path, O_WRONLY, async (output) => {
      const buffer = Buffer.allocUnsafe(BUFFER_BYTES);
      for (const { from, to, bytes } of ranges) {
        for (let done = 0; done < bytes; done += BUFFER_BYTES) {
          const read = await readAll(input, from + done, buffer.subarray(0, Math.min(BUFFER_BYTES, bytes - done)));
          for (const { start, end } of dataIn(read))
            await writeAll(output, to + done + start, read.subarray(start, end));
        }
      }
    }),
  );

/** The file is opened because NFS then asks the server, where a `stat` may give a count of links that is a minute old. */
export const usage = (path: string): Promise<{ links: number; length: number; usedBytes: number }> =>
  using(path, O_RDONLY, async (file) => {
    const { nlink, size, blocks } = await file.stat();
    return { links: nlink, length: size, usedBytes: 512 * blocks };
  });

/** The jail makes a file that others cannot read read-only, also for a QEMU that has it open to write. */
export const letOthersRead = (path: string): Promise<void> =>
  using(path, O_RDONLY, async (file) => {
    if (((await file.stat()).mode & 0o004) === 0) await file.chmod(0o644);
  });

/**
 * Deletes a name, and empties the file if that was its last. A jailed QEMU holds each file that it was started with for
 * as long as it runs, so the space would otherwise stay taken.
 */
export async function release(path: string): Promise<void> {
  await using(path, O_WRONLY, async (file) => {
    await rm(path, { force: true });
    if ((await file.stat()).nlink === 0) await file.truncate();
  }).catch((error: unknown) => (codeOf(error) === 'ENOENT' ? undefined : rm(path, { force: true })));
}
