import { Cluster } from '../../cluster';
import { type Job, JOB_STATES } from '../../entities/job/job';
import { isWorkerKind } from '../../values/job-kind';

/** Keeps a host's orders inside one message. */
const MAX_JOBS = 16;

/** Its host has no part in it until a backup-worker has taken it on. */
export const awaitsWorker = ({ kind, state, claim, cancelling }: Job): boolean =>
  isWorkerKind(kind) && state === 'running' && !claim && !cancelling;

/**
 * A host is given its oldest jobs, so that one which has been ordered stays ordered until it ends. Those of backup-workers
 * and imports have limits of their own.
 */
export function jobQueueOf({ jobs }: Cluster, host: string): Readonly<Record<'ordered' | 'waiting', Job[]>> {
  const all = jobs.on(host);
  const waitsForOthers = ({ kind }: Job): boolean => isWorkerKind(kind) || kind === 'import';
  const own = all.filter((job) => !waitsForOthers(job));
  const exported = all.filter((job) => waitsForOthers(job) && !awaitsWorker(job));
  return { ordered: [...own.slice(0, MAX_JOBS), ...exported], waiting: own.slice(MAX_JOBS) };
}

export const jobStateOf = (cluster: Cluster, job: Job): (typeof JOB_STATES)[number] =>
  awaitsWorker(job) ||
  (job.state === 'running' && job.host !== null && jobQueueOf(cluster, job.host).waiting.includes(job))
    ? 'queued'
    : job.state;
