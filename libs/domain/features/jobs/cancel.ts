// A host's job is only asked to stop. It ends when the host has undone it, or has finished it after all.
import { refuse, type Refused, theOne } from '../../basics/refusal';
import { accept, Cluster, decidersAbout, type Decision } from '../../cluster';
import { sameStateStep } from '../../entities/instance/events';
import { awaitsFiles, type Job, type JobFact, jobFact } from '../../entities/job/job';
import { jobEnded } from './end';

export type JobRef = Readonly<{ project: string; job: string }>;

export const OVERDUE = 'it stopped making progress, and was cancelled';

const ABANDONED = 'its upload was abandoned, and has expired';

export const findJob = ({ jobs }: Cluster, { project, job }: JobRef): Job | Refused =>
  theOne([...jobs.matching(job, project), ...jobs.matching(job)], 'job', job);

export function cancelling(job: Job | undefined, why: string, asked: boolean): JobFact[] {
  if (job?.state !== 'running' || job.cancelling || job.claim?.finished) return [];
  const cancelling = { why, asked };
  // An import that has made nothing has nothing to undo. Its files are purged, whenever its host is heard.
  if (job.host === null || awaitsFiles(job)) return [jobEnded({ ...job, cancelling }, { error: why, digests: [] })];
  return [jobFact('job.cancelling', job, { cancelling })];
}

export const cancelJob = decidersAbout(
  'job',
  findJob,
)((job, _command, _cluster, { actor }) => {
  if (job.state === 'done' || job.state === 'failed') return refuse('wrong-state', `the job is ${job.state} already`);
  if (job.kind === 'instant-restore' && job.state === 'running')
    return refuse('conflict', `${job.subject.name} reads its disks through it. Destroy that to end it`);
  return cancelling(job, `${actor} cancelled it`, true);
});

/** It has made no progress for too long. */
export function expireJob(cluster: Cluster, command: Readonly<{ job: string }>): Decision {
  const job = cluster.jobs.get(command.job);
  const facts = cancelling(job, job && awaitsFiles(job) ? ABANDONED : OVERDUE, false);
  const instance = facts.length > 0 && cluster.instances.get(job?.work.instances[0] ?? '');
  return accept(instance ? [...facts, sameStateStep('instance.job-overdue', instance)] : facts);
}
