// A file as the body of an upload.
import { open } from 'node:fs/promises';
import { crc32 } from 'node:zlib';
import { findProgram, runProgram } from '#libs/runtime';
import { headOf, withoutZeros } from '#libs/upload';
import { isBlank } from '#libs/upload/node';
import { type LocalFile, requireUnchanged } from './local-file';

const READ_BYTES = 1 << 20;

/** Fewer holes than this are read sooner than they are looked up. */
const WORTH_MAPPING_BYTES = 64 << 20;

type Range = Readonly<{ start: number; end: number }>;

/** Where the file may have data. Node cannot seek to a hole, and a terabyte of them takes minutes to read. */
async function dataRangesOf({ path, sizeBytes, stats }: LocalFile): Promise<Range[]> {
  const whole = [{ start: 0, end: sizeBytes }];
  if (sizeBytes - 512 * Number(stats.blocks) < WORTH_MAPPING_BYTES || !findProgram('qemu-img')) return whole;
  const map = await runProgram('qemu-img', ['map', '-f', 'raw', '--output=json', path]).catch(() => undefined);
  if (map === undefined) return whole;
  // Loaded on demand, since it is slow to load.
  const { z } = await import('zod');
  const extents = z.array(z.object({ start: z.int(), length: z.int(), zero: z.boolean() })).parse(JSON.parse(map));
  return extents.flatMap(({ start, length, zero }) =>
    zero ? [] : { start, end: Math.min(sizeBytes, start + length) },
  );
}

/** The host takes a file for whole only if this ends well, which it does not if the file has changed. */
export async function* framesOf(
  file: LocalFile,
  from: number,
  onReached: (offset: number) => void,
): AsyncGenerator<Uint8Array> {
  const ranges = await dataRangesOf(file);
  const handle = await open(file.path);
  try {
    for (const { start, end } of ranges) {
      for (let offset = Math.max(start, from); offset < end; offset += READ_BYTES) {
        const buffer = Buffer.allocUnsafeSlow(Math.min(READ_BYTES, end - offset));
        const { bytesRead } = await handle.read({ buffer, position: offset });
        for (const piece of withoutZeros({ offset, data: buffer.subarray(0, bytesRead) }, isBlank)) {
          yield headOf(piece, crc32);
          if (piece.data.length > 0) yield piece.data;
        }
        onReached(offset + bytesRead);
      }
    }
  } finally {
    await handle.close();
  }
  await requireUnchanged(file);
  yield headOf({ offset: file.sizeBytes, data: new Uint8Array() }, crc32);
}
