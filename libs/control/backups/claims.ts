// Which job a backup-worker asks for next. The manager checks that again, so two that ask for one job do no harm.
import { blockerOf, type Cluster, type Command, isExclusiveKind, type Job } from '#libs/domain';

/** Its jobs are taken over once a worker has been silent for this long. */
export const WORKER_TIMEOUT_MS = 10_000;

/** Plans leave a worker room for what people are waiting for. A guest that waits for its disks is never turned away. */
const mostFor = ({ kind, work }: Job): number => (kind === 'instant-restore' ? Infinity : work.plan ? 8 : 16);

/** A prune goes last, so that it follows a plan's whole run and not each of its backups. */
function rankOf({ kind, work }: Job): number {
  if (isExclusiveKind(kind)) return kind === 'prune' ? 3 : 2;
  return work.plan === undefined ? 0 : 1;
}

export type Claimant = Readonly<{ worker: string; isGone: (worker: string) => boolean }>;

export function nextClaim(cluster: Cluster, { worker, isGone }: Claimant): Command<'ClaimJob'> | undefined {
  const { claimed, waiting } = cluster.jobs;
  const load = claimed.filter(({ kind, claim }) => claim?.worker === worker && kind !== 'instant-restore').length;
  const orphan = claimed.find(
    (job) => job.claim && job.claim.worker !== worker && isGone(job.claim.worker) && load < mostFor(job),
  );
  if (orphan) return { type: 'ClaimJob', job: orphan.id, worker, from: orphan.claim?.worker };
  let best: Job | undefined;
  const fullPlans = new Set<string>();
  for (const job of waiting) {
    const turn = `${job.kind}/${job.work.plan ?? ''}`;
    if (load >= mostFor(job) || (best && rankOf(best) <= rankOf(job)) || fullPlans.has(turn)) continue;
    const blocker = blockerOf(cluster, job, claimed);
    if (!blocker) best = job;
    else if (blocker.code === 'waiting-for-plan') fullPlans.add(turn);
  }
  return best && { type: 'ClaimJob', job: best.id, worker };
}
