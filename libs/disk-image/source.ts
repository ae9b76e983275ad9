import { createReadStream } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import { MIB, type Slice, type Source } from './disk';

export const wholeFile = async (path: string): Promise<Slice> => ({
  path,
  offset: 0,
  sizeBytes: (await stat(path)).size,
});

export const partOf = ({ path, offset }: Slice, start: number, sizeBytes: number): Slice => ({
  path,
  offset: offset + start,
  sizeBytes,
});

export function sourceOf(file: FileHandle, { offset, sizeBytes }: Omit<Slice, 'path'>, signal?: AbortSignal): Source {
  const read = async (start: number, length: number): Promise<Buffer> => {
    signal?.throwIfAborted();
    if (start >= sizeBytes) return Buffer.alloc(0);
    const room = Buffer.alloc(Math.min(length, sizeBytes - start));
    const { buffer, bytesRead } = await file.read({ buffer: room, position: offset + start });
    return buffer.subarray(0, bytesRead);
  };
  return { sizeBytes, read };
}

export async function withSource<T>(
  slice: Slice,
  work: (source: Source) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const file = await open(slice.path);
  try {
    return await work(sourceOf(file, slice, signal));
  } finally {
    await file.close();
  }
}

export const readStart = (slice: Slice, length: number): Promise<Buffer> =>
  withSource(slice, (source) => source.read(0, length));

export async function* chunksOf({ path, offset, sizeBytes }: Slice, signal?: AbortSignal): AsyncGenerator<Buffer> {
  if (sizeBytes > 0)
    yield* createReadStream(path, { start: offset, end: offset + sizeBytes - 1, highWaterMark: MIB, signal });
}
