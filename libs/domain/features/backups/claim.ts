// One worker at a time has a job, and only that worker's word on it counts. Another takes over when it falls silent.
import { describeReason } from '../../basics/reason';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { accept, type Cluster, type ClusterFact, type Context, type Decider, type Decision } from '../../cluster';
import { backupFact, isGood } from '../../entities/backup/backup';
import { type Job, type JobFact, jobFact, type Work } from '../../entities/job/job';
import { heldFor, workOf } from '../jobs/begin';
import { cancelling } from '../jobs/cancel';
import { jobEnded } from '../jobs/end';
import { blockerOf } from './queue';
import { readyHostOf, sourceOf } from './source';

/** A job that kills its worker must not go on to kill them all for ever. */
const MAX_ATTEMPTS = 5;

/** Of one copy or prune, which keeps its events and commands small. Another job takes the rest. */
const MAX_BACKUPS = 1000;

export type Claim = Readonly<{ job: string; worker: string }>;

/** Those that a copy has yet to take to its target. */
export function uncopiedBy({ backups }: Cluster, { stores: [from = '', to = ''] = [], plan }: Work): string[] {
  const there = new Set(backups.inStore(to).map(({ stored }) => stored?.original));
  const good = backups.inStore(from, 'done').filter(isGood);
  const wanted = good.filter(
    (each) => (plan === undefined || each.plan?.id === plan) && !there.has(each.stored.original),
  );
  return wanted.map(({ id }) => id);
}

/** A copy takes in all that has come up while it waited. */
const workAtStart = (cluster: Cluster, { kind, work }: Job): Work =>
  kind === 'copy' ? { ...work, backups: uncopiedBy(cluster, work).slice(0, MAX_BACKUPS) } : work;

/**
 * So does a prune. A scan may have listed a snapshot just before its own worker did. Such a snapshot stays for as long
 * as either listing wants it, and the other just goes.
 */
function beginPrune({ backups }: Cluster, job: Job, claim: Job['claim']): ClusterFact[] {
  const store = job.work.stores?.[0] ?? '';
  const staying = backups.inStore(store).filter(({ state }) => state !== 'deleting');
  const wanted = new Set(staying.map(({ stored }) => stored?.snapshot));
  const deleting = backups.inStore(store, 'deleting').slice(0, MAX_BACKUPS);
  const twins = deleting.filter(({ stored }) => wanted.has(stored?.snapshot));
  const going = deleting.filter((each) => !twins.includes(each)).map(({ id }) => id);
  return [
    jobFact('job.claimed', job, { claim, work: { ...job.work, backups: going } }),
    ...twins.map((twin) => backupFact('backup.deleted', twin)),
  ];
}

/** A backup takes its disks only now, so that one which waits holds up nothing. */
function beginBackup(cluster: Cluster, job: Job, claim: Job['claim']): ClusterFact[] | Refused {
  const backup = cluster.backups.get(job.work.backups?.[0] ?? '');
  const source = backup && sourceOf(cluster, backup);
  if (!source) return cancelling(job, `${job.subject.name} was destroyed`, true);
  const host = readyHostOf(cluster, source);
  if (isRefused(host)) return host;
  const { volumes, instance } = source;
  const asker = backup.plan ? { plan: backup.plan.name } : { askedBy: job.user };
  const plan = { id: job.id, kind: 'backup', host, volumes, instance, details: { ...job.work, asker } } as const;
  return [
    jobFact('job.claimed', { ...job, host: host.name }, { claim, work: workOf(plan) }),
    ...heldFor(cluster, plan),
  ];
}

/** `from` is the worker that has fallen silent, if one has the job. */
export function claimJob(cluster: Cluster, { job: id, worker, from }: Claim & Readonly<{ from?: string }>): Decision {
  const job = cluster.jobs.get(id);
  if (job?.state !== 'running' || job.cancelling || job.claim?.finished || job.claim?.worker !== from)
    return refuse('conflict', 'it has ended, or another worker has it');
  const claim = { worker, attempt: (job.claim?.attempt ?? 0) + 1, finished: false };
  if (claim.attempt > MAX_ATTEMPTS && job.kind !== 'instant-restore')
    return accept(cancelling(job, `its backup-worker stopped ${MAX_ATTEMPTS} times`, false));
  if (job.claim) return accept([jobFact('job.claimed', job, { claim })]);
  const blocker = blockerOf(cluster, job);
  if (blocker) return refuse('conflict', describeReason(blocker));
  if (job.kind === 'prune') return accept(beginPrune(cluster, job, claim));
  if (job.kind !== 'backup') return accept([jobFact('job.claimed', job, { claim, work: workAtStart(cluster, job) })]);
  const facts = beginBackup(cluster, job, claim);
  return isRefused(facts) ? facts : accept(facts);
}

export const isHeldBy = (job: Job | undefined, worker: string): job is Job =>
  job?.state === 'running' && !job.cancelling && job.claim?.worker === worker && !job.claim.finished;

type WorkerRule<Command> = (job: Job, command: Command, cluster: Cluster, context: Context) => ClusterFact[] | Refused;

export const byItsWorker =
  <Command>(rule: WorkerRule<Command>): Decider<Claim & Command> =>
  (cluster, command, context) => {
    const job = cluster.jobs.get(command.job);
    if (!isHeldBy(job, command.worker)) return refuse('conflict', 'the job has ended, or another worker has it');
    const facts = rule(job, command, cluster, context);
    return isRefused(facts) ? facts : accept(facts);
  };

/** One that has a host ends when that has taken down its export. */
export const finished = (job: Job): JobFact =>
  job.host === null || !job.claim
    ? jobEnded(job, { error: null, digests: [] })
    : jobFact('job.progressed', job, { claim: { ...job.claim, finished: true } });

export const endWork = byItsWorker<Readonly<{ error: string | null }>>((job, { error }) =>
  error === null ? [finished(job)] : cancelling(job, error, false),
);
