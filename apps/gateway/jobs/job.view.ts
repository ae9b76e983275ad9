import { isoTime, JobView } from '#libs/contract';
import type { Progress } from '#libs/control';
import {
  awaitsWorker,
  blockerOf,
  Cluster,
  hostNamed,
  type Job,
  jobStateOf,
  type Reason,
  reasonFields,
} from '#libs/domain';

/** An instant restore is as far as the run that copies its disks in. */
export const progressIdOf = ({ instances }: Cluster, { id, kind, subject }: Job): string =>
  (kind === 'instant-restore' ? instances.get(subject.id ?? '')?.run?.id : undefined) ?? id;

export function reasonOfJob(cluster: Cluster, job: Job, state = jobStateOf(cluster, job)): Reason | null {
  const { host, cancelling, reason } = job;
  if (reason !== null)
    return state === 'cancelled' ? { code: 'job-cancelled', why: reason } : { code: 'job-failed', why: reason };
  if (awaitsWorker(job)) return blockerOf(cluster, job) ?? { code: 'waiting-for-worker' };
  if (job.kind === 'instant-restore' && state === 'running' && progressIdOf(cluster, job) === job.id)
    return { code: 'waiting-for-start', instance: job.subject.name };
  if (job.state !== 'running' || host === null) return null;
  if (hostNamed(cluster, host)?.liveness !== 'up') return { code: 'host-silent', host };
  if (cancelling) return { code: 'job-undoing', why: cancelling.why, host };
  return state === 'queued' ? { code: 'job-queued', host } : null;
}

export function jobView(cluster: Cluster, job: Job, progress: Progress | undefined): JobView {
  const { id, kind, subject, project, user, host, endedAt } = job;
  const state = jobStateOf(cluster, job);
  const { doing = null, doneBytes = null, totalBytes = null } = (state === 'running' && progress) || {};
  return {
    ...{ id, kind, subject: subject.name, subjectKind: subject.kind, subjectId: subject.id, state },
    ...{ doing, doneBytes, totalBytes, ...reasonFields(reasonOfJob(cluster, job, state)), project, user, host },
    notes: job.work.import?.plan?.notes,
    createdAt: isoTime(job.createdAt),
    endedAt: endedAt === null ? null : isoTime(endedAt),
  };
}
