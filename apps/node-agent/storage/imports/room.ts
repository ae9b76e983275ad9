// An import stops short of filling its pool, which would pause every guest there.
import { MIB } from '#libs/disk-image';
import { Failure, pause, runUntilStopped } from '#libs/runtime';
import { files } from '../../system/files';
import { WORKING_ROOM_MIB } from '../snapshots/snapshots';

const LOOK_MS = 100;

export class PoolFull extends Failure {
  constructor() {
    super('The pool has no space left for it.');
  }
}

/** It must cover what is written between two looks, and leave a small pool of some use. */
const marginOf = (totalBytes: number): number => Math.max(WORKING_ROOM_MIB * MIB, Math.min(512 * MIB, totalBytes / 20));

export async function requireRoom(folder: string, leastBytes?: number): Promise<void> {
  const { freeBytes, totalBytes } = await files.space(folder);
  if (freeBytes < (leastBytes ?? marginOf(totalBytes))) throw new PoolFull();
}

/** What is free when the work begins says little, since other imports and guests write there too. */
export async function whileRoomLasts<T>(
  folder: string,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
  leastBytes?: number,
): Promise<T> {
  const full = new AbortController();
  const watching = runUntilStopped(async (done) => {
    while (!done.aborted && !full.signal.aborted) {
      await requireRoom(folder, leastBytes).catch((error: unknown) => error instanceof PoolFull && full.abort(error));
      await pause(LOOK_MS, done);
    }
  });
  try {
    return await work(AbortSignal.any([signal, full.signal]));
  } catch (error) {
    throw full.signal.aborted ? new PoolFull() : error;
  } finally {
    void watching.stop();
  }
}
