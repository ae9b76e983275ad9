// What the jobs that make one disk from another have in common.
import { dirname } from 'node:path';
import type { DiskSpec, JobOrder, MemoryFile } from '#libs/control';
import { Failure } from '#libs/runtime';
import { files } from '../../system/files';
import { copyFile, Meter } from '../copy-file';
import { type Disks, rootOf } from '../disks';
import { exists, makeOnce } from '../temp-files';

export type Pair = Readonly<{ from: DiskSpec; to: DiskSpec }>;

export function pairsOf({ disks, targets = [] }: JobOrder): Pair[] {
  const pairs = disks.flatMap((from, index) => (targets[index] ? { from, to: targets[index] } : []));
  if (pairs.length === 0 || pairs.length !== disks.length || pairs.length !== targets.length)
    throw new Failure('The job does not have one target for each disk.');
  // Undoing the job deletes its targets.
  if (targets.some((to) => disks.some(({ id }) => id === to.id))) throw new Failure('A target needs an id of its own.');
  return pairs;
}

export async function allExist(disks: Disks, specs: readonly DiskSpec[]): Promise<boolean> {
  for (const spec of specs) if (!(await disks.diskOf(spec).exists())) return false;
  return true;
}

export const memoryPathOf = (disks: Disks, file: MemoryFile): string => disks.poolOf(file).fileOf(file.id, 'memory');

/** Shows as the progress of the job. */
export const meterOf = (disks: Disks, job: JobOrder, signal: AbortSignal): Meter =>
  new Meter([disks.diskOf(job.targets?.[0] ?? rootOf(job)).location], signal);

/** Copies a job's `files`. Saved memory never changes, so within a folder a link does. */
export async function copyMemory(disks: Disks, job: JobOrder, meter: Meter): Promise<void> {
  for (const file of job.files ?? []) {
    await disks.refresh([file.from, file.to]);
    const [from, to] = [memoryPathOf(disks, file.from), memoryPathOf(disks, file.to)];
    if (await exists(to)) continue;
    if (!(await exists(from))) throw new Failure(`Its saved memory is missing: ${from}`);
    await makeOnce(to, (temp) =>
      dirname(from) === dirname(to) ? files.link(from, temp) : copyFile(from, temp, meter),
    );
  }
}

/** Copies all that a move takes along from this host: the files beside its disks, as they are now, and its `files`. */
export async function copyBelongings(disks: Disks, job: JobOrder, signal: AbortSignal): Promise<void> {
  const meter = meterOf(disks, job, signal);
  await copyMemory(disks, job, meter);
  for (const { from, to } of pairsOf(job)) {
    const [source, target] = [disks.sideFilesOf(from), disks.sideFilesOf(to)];
    for (const suffix of await source.suffixes()) {
      await target.put(suffix, (temp) => copyFile(source.pathOf(suffix), temp, meter));
    }
  }
}

/** Deletes what a job that fails has made. */
export async function removeTargets(disks: Disks, job: JobOrder): Promise<void> {
  for (const { to } of job.targets ? pairsOf(job) : []) await disks.remove(to);
  for (const { to } of job.files ?? []) await disks.sideFilesOf(to).remove();
}
