// QEMU appends a guest's serial output to a file for as long as it runs, and cannot be told to move to another. So the
// log is kept short by copying its end aside and emptying it, which may lose what a noisy guest prints in that instant.
import { open, stat, truncate } from 'node:fs/promises';
import { writeFileDurably } from '#libs/runtime';
import { orIfAbsent } from './absence';

export const KEPT_BYTES = 256 << 10;
const TRIM_AT_BYTES = 4 * KEPT_BYTES;

const olderPart = (log: string): string => `${log}.old`;

async function readEnd(path: string, maxBytes: number): Promise<Buffer> {
  const file = await orIfAbsent(undefined, open(path));
  if (!file) return Buffer.alloc(0);
  try {
    const { size } = await file.stat();
    const buffer = Buffer.alloc(Math.min(size, maxBytes));
    const { bytesRead } = await file.read({ buffer, position: size - buffer.length });
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

export async function readConsoleLog(log: string): Promise<Buffer> {
  const newer = await readEnd(log, KEPT_BYTES);
  return Buffer.concat([await readEnd(olderPart(log), KEPT_BYTES - newer.length), newer]);
}

export async function trimConsoleLog(log: string): Promise<void> {
  const found = await orIfAbsent(undefined, stat(log));
  if (!found || found.size < TRIM_AT_BYTES) return;
  const kept = await readEnd(log, KEPT_BYTES);
  // Emptied first: that keeps the instant short, and works on a disk that the log has filled.
  await truncate(log);
  await writeFileDurably(olderPart(log), kept);
}
