// The jobs of backup-workers keep to their limits, retention spares the newest, and nothing is left under way.
import assert from 'node:assert';
import { type Backup, type Cluster, idOf, type Job } from '#libs/domain';
import type { World } from '../world/world';
import type { Check } from './check';

const EXCLUSIVE = ['check', 'prune', 'repair'];

const isAtWork = ({ claim, cancelling }: Job): boolean => claim !== null && !claim.finished && !cancelling;

function checkClaim({ jobs, backupPlans }: Cluster, job: Job): void {
  const { kind, work } = job;
  const others = jobs.running.filter((each) => each !== job && isAtWork(each));
  for (const other of others.filter((each) => each.work.stores?.some((store) => work.stores?.includes(store))))
    assert(
      ![kind, other.kind].some((each) => EXCLUSIVE.includes(each)),
      `backups: a ${kind} runs beside a ${other.kind}`,
    );
  const plan = backupPlans.get(work.plan ?? '');
  const beside = others.filter((each) => each.kind === kind && each.work.plan === work.plan);
  assert(!plan || beside.length < plan.parallel, `backups: a plan has ${beside.length + 1} at once`);
}

function checkExpired({ backups }: Cluster, { subject, store, plan, stored }: Backup): void {
  const succeeds = (each: Backup): boolean =>
    each.state === 'done' &&
    each.store === store &&
    each.plan?.id === plan?.id &&
    (each.stored?.at ?? 0) >= (stored?.at ?? 0);
  assert(
    backups.ofSubject(subject.id).some(succeeds),
    `backups: retention took the newest good one of ${subject.name}`,
  );
}

export const backupJobsKeepTheirLimits = ({ log }: World): Check => ({
  see(observation) {
    if (observation.kind !== 'logged') return;
    const { type, stream, command } = observation.event;
    const job = type === 'job.claimed' && log.truth.jobs.get(idOf(stream));
    if (job) checkClaim(log.truth, job);
    const backup = type === 'backup.deleting' && command.type !== 'DeleteBackup' && log.truth.backups.get(idOf(stream));
    // A snapshot that came too late for its job is listed only to be deleted, and no job made it.
    if (backup && (backup.plan ?? backup.job)) checkExpired(log.truth, backup);
  },
  whatIsUnsettled() {
    const running = [...log.truth.backups.values()].find(({ state }) => state === 'running');
    if (running) return `a backup of ${running.subject.name} has not ended`;
    const behind = [...log.truth.volumes.values()].find((volume) => volume.behind && volume.trash === null);
    return behind && `${behind.name} is still behind`;
  },
});
