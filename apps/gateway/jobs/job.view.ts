import { isoTime, JobView } from '#libs/contract';
import type { Progress } from '#libs/control';
import { Cluster, hostNamed, type Job, jobStateOf } from '#libs/domain';

function reasonOf(cluster: Cluster, job: Job, state: JobView['state']): string | null {
  const { host, cancelling, reason } = job;
  if (job.state !== 'running' || host === null) return reason;
  if (hostNamed(cluster, host)?.liveness !== 'up')
    return `its host ${host} is silent; waiting for it to return or be fenced`;
  if (cancelling) return `${cancelling.why}; waiting for ${host} to undo it`;
  return state === 'queued' ? `waiting for its turn on ${host}` : null;
}

export function jobView(cluster: Cluster, job: Job, progress: Progress | undefined): JobView {
  const { id, kind, subject, project, user, host, endedAt } = job;
  const state = jobStateOf(cluster, job);
  const { doing = null, doneBytes = null, totalBytes = null } = (state === 'running' && progress) || {};
  return {
    ...{ id, kind, subject: subject.name, subjectKind: subject.kind, subjectId: subject.id, state },
    ...{ doing, doneBytes, totalBytes, reason: reasonOf(cluster, job, state), project, user, host },
    createdAt: isoTime(job.createdAt),
    endedAt: endedAt === null ? null : isoTime(endedAt),
  };
}
