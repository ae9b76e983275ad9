import { Cluster } from '../../cluster';
import { type Job, JOB_STATES } from '../../entities/job/job';

/** Keeps a host's orders inside one message. */
const MAX_JOBS = 16;

/** A host is given its oldest jobs, so that one which has been ordered stays ordered until it ends. */
export function jobQueueOf({ jobs }: Cluster, host: string): Readonly<Record<'ordered' | 'waiting', Job[]>> {
  const all = jobs.on(host);
  return { ordered: all.slice(0, MAX_JOBS), waiting: all.slice(MAX_JOBS) };
}

export const jobStateOf = (cluster: Cluster, job: Job): (typeof JOB_STATES)[number] =>
  job.state === 'running' && job.host !== null && jobQueueOf(cluster, job.host).waiting.includes(job)
    ? 'queued'
    : job.state;
