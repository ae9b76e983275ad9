// A worker's job can end in many ways: by its worker, its host, a fence, a deadline or a person. What that means for
// its backup or its store is worked out here, for every command.
import { without } from '../../basics/dictionary';
import { differences } from '../../basics/differences';
import { idOf } from '../../basics/entity';
import { isRefused } from '../../basics/refusal';
import { type Cluster, type ClusterFact, type Context, isFactOf } from '../../cluster';
import { type Backup, backupFact } from '../../entities/backup/backup';
import type { Job, JobFact } from '../../entities/job/job';
import { copyTo, type Store, type StoreDraft, storeFact } from '../../entities/store/store';
import { isWorkerKind } from '../../values/job-kind';
import { destroy } from '../instances/power';
import { jobsCreated } from '../jobs/begin';
import { uncopiedBy } from './claim';
import { earlierFailuresOf, storeJob, unlessWaiting } from './new-jobs';

/** `asked` says that somebody called it off, which is no fault. */
type Ending = Readonly<{ job: Job; error: string | null; asked: boolean }>;

function endingIn({ jobs }: Cluster, { type, stream, data }: JobFact): Ending | undefined {
  const job = jobs.get(idOf(stream));
  if (!job || !isWorkerKind(job.kind) || job.state !== 'running' || job.cancelling) return undefined;
  const { cancelling } = data.status;
  if (cancelling) return { job, error: cancelling.why, asked: cancelling.asked };
  return data.state === 'running' ? undefined : { job, error: data.reason, asked: type === 'job.cancelled' };
}

function afterBackup(cluster: Cluster, backup: Backup, { error, asked }: Ending): ClusterFact[] {
  if (error === null || backup.state !== 'running') return [];
  if (asked) return [backupFact('backup.deleted', backup)];
  return [
    backupFact('backup.failed', backup, { state: 'failed', reason: error }),
    ...earlierFailuresOf(cluster, backup),
  ];
}

function afterBootTest(cluster: Cluster, backup: Backup, ending: Ending, context: Context): ClusterFact[] {
  const instance = cluster.instances.get(ending.job.work.instances[0] ?? '');
  const destroyed = instance ? destroy(instance, { purge: true }, cluster, context) : [];
  const tested = backupFact('backup.tested', backup, { bootTest: { at: context.now, error: ending.error } });
  return [...(ending.asked ? [] : [tested]), ...(isRefused(destroyed) ? [] : destroyed)];
}

function afterStoreJob(cluster: Cluster, store: Store, { job, error, asked }: Ending, context: Context): ClusterFact[] {
  const { kind, work } = job;
  if (kind === 'open-store' && error !== null && store.repository === null && isUnused(cluster, store, job))
    return [storeFact('store.deleted', store)];
  if (asked) return [];
  const task = kind === 'copy' ? copyTo(work.stores?.[1] ?? '') : kind;
  const faults = error === null ? without(store.faults, task) : { ...store.faults, [task]: error };
  const verifiedAt = error === null && work.readData ? context.now : undefined;
  const changes = differences<StoreDraft>(store, { faults, verifiedAt });
  const hasMore =
    error === null &&
    ((kind === 'copy' && uncopiedBy(cluster, work).some((id) => !work.backups?.includes(id))) ||
      (kind === 'prune' && cluster.backups.hasAnyIn(store.name, 'deleting')));
  const next = hasMore && storeJob(context.newId(), kind, store, { stores: work.stores, plan: work.plan });
  return [
    ...(changes ? [storeFact('store.changed', store, changes)] : []),
    ...(next ? jobsCreated(cluster, unlessWaiting(cluster, next)) : []),
  ];
}

const isUnused = ({ jobs, backups, backupPlans }: Cluster, { name }: Store, opening: Job): boolean =>
  jobs.usingStore(name).every((job) => job === opening) &&
  backups.inStore(name).length === 0 &&
  ![...backupPlans.values()].some((plan) => plan.store === name || plan.copyTo === name);

function after(cluster: Cluster, ending: Ending, context: Context): ClusterFact[] {
  const { kind, subject, work } = ending.job;
  const store = subject.kind === 'store' ? cluster.stores.get(subject.id ?? '') : undefined;
  if (store) return afterStoreJob(cluster, store, ending, context);
  const backup = cluster.backups.get(work.backups?.[0] ?? '');
  if (!backup) return [];
  if (kind === 'backup' || kind === 'control-plane-backup') return afterBackup(cluster, backup, ending);
  if (kind === 'boot-test') return afterBootTest(cluster, backup, ending, context);
  const isVerified = kind === 'verify' && ending.error === null;
  return isVerified ? [backupFact('backup.verified', backup, { verifiedAt: context.now })] : [];
}

/** The end of a boot test may end a backup of its instance in turn. */
export const afterWorkerJobs = (cluster: Cluster, facts: readonly ClusterFact[], context: Context): ClusterFact[] =>
  facts.flatMap((fact) => {
    const ending = isFactOf('job', fact) && endingIn(cluster, fact);
    const following = ending ? after(cluster, ending, context) : [];
    return [...following, ...afterWorkerJobs(cluster, following, context)];
  });
