// A full disk stops Postgres, and so every change, until there is room again. Its supervisor then brings it back. What is
// left to do is to tell the operator, and to start no server that could not write.
import { statfs } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { bytes } from '#libs/notation';
import { codeOf, messageOf, pause, runUntilStopped, type Stoppable } from '#libs/runtime';
import type { Lifetime, Say } from './lifetime';

const MIB = 2 ** 20;

/** Two segments of Postgres's own log. */
export const LEAST_FREE_BYTES = 32 * MIB;
/** With more, a write that found no space was to another disk. */
const AMPLE_BYTES = 512 * MIB;
const CHECK_MS = 500;

/** The folder need not exist yet. */
async function freeBytesAt(dir: string): Promise<number> {
  try {
    const { bavail, bsize, files, ffree } = await statfs(dir);
    return files > 0 && ffree === 0 ? 0 : bavail * bsize;
  } catch (error) {
    // Whoever uses the folder says what else is wrong with it.
    return codeOf(error) === 'ENOENT' ? freeBytesAt(dirname(resolve(dir))) : Infinity;
  }
}

const fullDisk = (dir: string, freeBytes: number): string =>
  `The disk of ${dir} is full: it has ${bytes(freeBytes)} free.`;

const hasRoom = (dir: string): string => `The disk of ${dir} has room again, and drover goes on.`;

export async function awaitRoom(dir: string, neededBytes: number, lifetime: Lifetime, say: Say): Promise<void> {
  const freeBytes = await freeBytesAt(dir);
  if (freeBytes >= neededBytes) return;
  say(`${fullDisk(dir, freeBytes)} drover waits for room, and tries again once ${bytes(neededBytes)} is free.`);
  while ((await freeBytesAt(dir)) < neededBytes) {
    await pause(CHECK_MS, lifetime.signal);
    lifetime.check();
  }
  say(hasRoom(dir));
}

/** How much has to be free before it is worth trying again, if the disk was the cause of a failure. */
export async function roomToRetry(dir: string, error: unknown): Promise<number | undefined> {
  const freeBytes = await freeBytesAt(dir);
  const blamesDisk = /ENOSPC|no space|disk is full/i.test(messageOf(error));
  return freeBytes < (blamesDisk ? AMPLE_BYTES : LEAST_FREE_BYTES) ? freeBytes + LEAST_FREE_BYTES : undefined;
}

/** Says when the disk fills, and when it has room again. */
export function watchDisk(dir: string, say: Say): Stoppable {
  return runUntilStopped(async (stopped) => {
    for (let isFull = false; !stopped.aborted;) {
      await pause(CHECK_MS, stopped);
      const freeBytes = await freeBytesAt(dir);
      // The gap keeps a disk that hovers at the limit from filling the screen.
      if (isFull ? freeBytes < LEAST_FREE_BYTES : freeBytes >= LEAST_FREE_BYTES / 2) continue;
      isFull = !isFull;
      say(isFull ? `${fullDisk(dir, freeBytes)} Changes may fail, and drover waits for room.` : hasRoom(dir));
    }
  });
}
