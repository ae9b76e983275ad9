import type { JobOrder } from '#libs/control';
import { Failure } from '#libs/runtime';
import { type Disks, rootOf } from '../disks';
import type { LiveGuest } from '../live-guest';
import type { Disk } from '../pools';
import { snapshotStoreOf } from '../snapshots/snapshot-store';
import { dropSnapshot, isOnAll, orUndo, takeSnapshot } from '../snapshots/snapshots';
import { allExist, pairsOf, removeTargets } from './pairs';

/** No tag in an order has a dot. */
const MOMENT = 'clone.';

/**
 * Makes a disk ready for this job to clone or move it. A clone whose undoing failed, as on a full disk or a lost host, has
 * left a snapshot that nobody else can see or delete.
 */
export async function prepareToCopy(
  disk: Disk,
  { job }: JobOrder,
  live: LiveGuest | undefined,
  signal: AbortSignal,
): Promise<void> {
  await disk.prepareToCopy(live, signal);
  for (const { tag } of await disk.snapshots(live)) {
    if (tag.startsWith(MOMENT) && tag !== MOMENT + job) await disk.deleteSnapshot(tag, live);
  }
}

/**
 * Makes each target from its disk as of `tag`. What a revert keeps is the same machine, with its state files as they are.
 * A clone is another: it has the UEFI variables of the job's snapshot, if any, and none of the TPM's secrets.
 */
export async function cloneAll(disks: Disks, job: JobOrder, tag: string): Promise<void> {
  const pairs = pairsOf(job);
  if (pairs.some(({ from, to }) => from.storage !== to.storage))
    throw new Failure('A clone has to be in the pool of its source.');
  const root = rootOf({ disks: pairs });
  const [source, target] = [disks.stateFilesOf(root.from), disks.stateFilesOf(root.to)];
  await target.variables.copyFrom(source.variables, job.kind === 'revert' ? null : job.tag);
  if (job.kind === 'revert') await target.tpm.copyFrom(source.tpm, null);
  for (const { from, to } of pairs) await disks.diskOf(to).cloneFrom(disks.diskOf(from), tag);
}

/** A clone of the present is made from a snapshot that lasts only as long as the job. */
export async function clone(
  disks: Disks,
  job: JobOrder,
  live: LiveGuest | undefined,
  signal: AbortSignal,
): Promise<void> {
  const targets = pairsOf(job).map(({ to }) => to);
  const store = snapshotStoreOf(
    job.disks.map((spec) => disks.diskOf(spec)),
    live,
    signal,
  );
  const moment = MOMENT + job.job;
  const make = async (): Promise<void> => {
    signal.throwIfAborted();
    if (await allExist(disks, targets)) return;
    for (const disk of store.disks) await prepareToCopy(disk, job, live, signal);
    if (!(await isOnAll(store, job.tag ?? moment))) {
      if (job.tag !== null) throw new Failure('Nothing was cloned, because a disk does not have that snapshot.');
      await removeTargets(disks, job);
      await takeSnapshot(store, moment, signal);
    }
    await cloneAll(disks, job, job.tag ?? moment);
    signal.throwIfAborted();
  };
  await orUndo(make, () => removeTargets(disks, job).then(() => dropSnapshot(store, moment)));
  await dropSnapshot(store, moment);
}
