// restic has to write before it can delete anything: a lock, a new index, and the data that it moves out of packs. So a
// store in a folder holds some space in a file, and lets go of it for a prune. Otherwise a full store would stay full.
import { randomBytes } from 'node:crypto';
import { constants, open, rm, stat, statfs, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { orIfAbsent } from '#libs/runtime';

export const RESERVE = 'tmp/reserve';

const STEP_BYTES = 1 << 20;
const LOCK_BYTES = 64 << 10;
/** A little more than a blob takes in an index file. */
const INDEX_BYTES_PER_BLOB = 64;
/** A small store spares a small part of itself, and a large one a few packs. */
const REPACK = { bytesPerBlob: 8 << 10, mostBytes: 64 << 20 };

export const reserveFor = (blobs: number): number =>
  STEP_BYTES + blobs * INDEX_BYTES_PER_BLOB + Math.min(REPACK.mostBytes, blobs * REPACK.bytesPerBlob);

const sizeOf = async (path: string): Promise<number> => (await orIfAbsent(undefined, stat(path)))?.size ?? 0;

/** It is random, since a file system may store zeros in no space. Several may grow it at once. */
export async function growReserve(root: string, bytes: number): Promise<void> {
  const file = await open(join(root, RESERVE), constants.O_WRONLY | constants.O_CREAT, 0o600);
  try {
    for (let { size } = await file.stat(); size + STEP_BYTES <= bytes || size < STEP_BYTES;)
      size += (await file.write(randomBytes(STEP_BYTES), 0, STEP_BYTES, size)).bytesWritten;
  } finally {
    await file.close();
  }
}

/** So that a store which is full can still be read. Says whether there was any to give. */
export async function spareRoomForLock(root: string): Promise<boolean> {
  const size = await sizeOf(join(root, RESERVE));
  if (size > 0) await truncate(join(root, RESERVE), Math.max(0, size - LOCK_BYTES));
  return size > 0;
}

/** Lends the work the reserve. If that cannot be had back, the next backup tries again. */
export async function withoutReserve<T>(root: string, work: () => Promise<T>): Promise<T> {
  const bytes = await sizeOf(join(root, RESERVE));
  await rm(join(root, RESERVE), { force: true });
  return work().finally(() => (bytes > 0 ? growReserve(root, bytes).catch(() => undefined) : undefined));
}

export async function freeBytesIn(root: string): Promise<number> {
  const { bavail, bsize } = await statfs(root);
  return bavail * bsize;
}
