// The block jobs that keep the target of a move in step with its source. None of them ever switches the guest over.
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '#libs/runtime';
import { isInStep, isOver, type MirrorJob, queryJobs } from '../migration/mirrors';
import { type Qmp, unlessRefused } from './block-graph';

const PREFIX = 'move-';

export type Mirror = Readonly<{ from: string; to: string; sync: 'top' | 'full' }>;

const jobsIn = async ({ qmp }: Qmp): Promise<MirrorJob[]> => queryJobs(await qmp('query-jobs', {}), PREFIX);

export async function startMirror({ qmp }: Qmp, { from, to, sync }: Mirror): Promise<void> {
  // A write completes only once both sides have it, so a busy guest cannot outrun the copy.
  const how = { sync, 'copy-mode': 'write-blocking', 'auto-dismiss': false };
  await qmp('blockdev-mirror', { 'job-id': PREFIX + to, device: from, target: to, ...how });
}

/** Rejects if one has failed or vanished. */
export async function checkMirrors(guest: Qmp, count: number): Promise<MirrorJob[]> {
  const jobs = await jobsIn(guest);
  const error = jobs.find((job) => job.error !== undefined)?.error;
  if (error !== undefined) throw new Failure(`Cannot copy the disk: ${error}`);
  if (jobs.length < count) throw new Failure('The copy of the disk has vanished.');
  return jobs;
}

/** Cancelling a job that is in step makes it end with a flushed, exact copy. The guest must be stopped. */
export async function finishMirrors(guest: Qmp, count: number, signal: AbortSignal): Promise<void> {
  const asked = new Set<string>();
  for (;;) {
    const jobs = await checkMirrors(guest, count);
    if (jobs.every(isOver)) return;
    signal.throwIfAborted();
    for (const { id } of jobs.filter((job) => job.status === 'ready' && !asked.has(job.id))) {
      await guest.qmp('block-job-cancel', { device: id }).then(() => asked.add(id), unlessRefused);
    }
    await sleep(1);
  }
}

export const areInStep = (jobs: readonly MirrorJob[]): boolean => jobs.every(isInStep);

/** Says whether all are gone. If not, it is to be called again. */
export async function removeMoveJobs(guest: Qmp): Promise<boolean> {
  for (const job of await jobsIn(guest)) {
    await guest.qmp(isOver(job) ? 'job-dismiss' : 'job-cancel', { id: job.id }).catch(unlessRefused);
  }
  return (await jobsIn(guest)).length === 0;
}
