// A snapshot is of all of an instance's disks or of none. An agent may be killed between any two steps, so each of
// these reads from the disks how far it got. An abort is heeded only between steps: no write to a disk is cut short.
import { MIB } from '#libs/disk-image';
import { Failure, messageOf } from '#libs/runtime';
import type { Disk } from '../pools';
import type { SnapshotStore } from './snapshot-store';

/** With less, a guest that went on would be paused again at once, and a snapshot might not fit. */
export const WORKING_ROOM_MIB = 32;

async function disksWithout(store: SnapshotStore, tag: string): Promise<Disk[]> {
  const lacking: Disk[] = [];
  for (const disk of store.disks) if (!(await store.has(disk, tag))) lacking.push(disk);
  return lacking;
}

export const isOnAll = async (store: SnapshotStore, tag: string): Promise<boolean> =>
  (await disksWithout(store, tag)).length === 0;

/** If the undoing fails too, the error tells of both. */
export async function orUndo(work: () => Promise<void>, undo: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    await undo().catch((second: unknown) => {
      if (messageOf(second) === messageOf(error)) return;
      throw new Failure(`${messageOf(error)} (and it could not be undone: ${messageOf(second)})`);
    });
    throw error;
  }
}

/** Once begun it runs to its end, as half of a snapshot is of no use. A disk that has lost the tag may have yet to merge. */
export async function deleteSnapshot(store: SnapshotStore, tag: string): Promise<void> {
  for (const disk of store.disks) await store.delete(disk, tag);
}

/** Leaves alone the disks that do not have it. */
export async function dropSnapshot(store: SnapshotStore, tag: string): Promise<void> {
  for (const disk of store.disks) if (await store.has(disk, tag)) await store.delete(disk, tag);
}

/** Deleting a snapshot takes space too, so one that ran out half way could not be undone. */
async function requireRoom(disk: Disk): Promise<void> {
  const freeMiB = Math.floor((await disk.freeBytes()) / MIB);
  if (freeMiB >= WORKING_ROOM_MIB) return;
  throw new Failure(`There is too little disk space: it needs ${WORKING_ROOM_MIB} MiB, and ${freeMiB} MiB are free.`);
}

async function ensureSnapshot(store: SnapshotStore, tag: string): Promise<void> {
  if (await isOnAll(store, tag)) return;
  // What an interrupted attempt left is of another moment.
  await dropSnapshot(store, tag);
  for (const disk of store.disks) await requireRoom(disk);
  await store.takeAll(tag);
}

export function takeSnapshot(store: SnapshotStore, tag: string, signal: AbortSignal): Promise<void> {
  const take = async (): Promise<void> => {
    signal.throwIfAborted();
    await ensureSnapshot(store, tag);
    signal.throwIfAborted();
  };
  return orUndo(take, () => dropSnapshot(store, tag));
}

/** No tag in an order has a dot, so this is nobody else's. */
const wayBackOf = (job: string): string => `before.${job}`;

/** The disks that keep what a revert overwrites. */
export type Keeping = Readonly<{
  isMade(): Promise<boolean>;
  make(wayBack: string): Promise<void>;
  remove(): Promise<void>;
}>;

/** The disks are reverted one by one, so their present state is kept as a snapshot until the last is done. */
export async function revert(
  store: SnapshotStore,
  tag: string,
  job: string,
  signal: AbortSignal,
  keeping: Keeping,
): Promise<void> {
  const wayBack = wayBackOf(job);
  // An undoing removes what was kept before it gives up the way back. So this one is past undoing, and was done.
  if ((await keeping.isMade()) && !(await isOnAll(store, wayBack))) return dropSnapshot(store, wayBack);
  const goForward = async (): Promise<void> => {
    signal.throwIfAborted();
    const [lacking] = await disksWithout(store, tag);
    if (lacking) throw new Failure(`Nothing was reverted, because ${lacking.location} does not have that snapshot.`);
    await ensureSnapshot(store, wayBack);
    await keeping.make(wayBack);
    for (const disk of store.disks) {
      signal.throwIfAborted();
      await disk.applySnapshot(tag);
    }
  };
  const goBack = async (): Promise<void> => {
    // No disk is touched until all have the way back.
    if (await isOnAll(store, wayBack)) for (const disk of store.disks) await disk.applySnapshot(wayBack);
    await keeping.remove();
    await dropSnapshot(store, wayBack);
  };
  await orUndo(goForward, goBack);
  await dropSnapshot(store, wayBack);
}
