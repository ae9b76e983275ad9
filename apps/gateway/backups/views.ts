import { type BackupPlanView, type BackupView, isoTime, type StoreView } from '#libs/contract';
import { warningsOf } from '#libs/control';
import {
  awaitsWorker,
  type Backup,
  type BackupPlan,
  type Cluster,
  coveredBy,
  hasKnownDamage,
  nextRunOf,
  type Reason,
  reasonFields,
  type Store,
} from '#libs/domain';
import { reasonOfJob } from '../jobs/job.view';

const timeOrNull = (ms: number | null): string | null => (ms === null ? null : isoTime(ms));

export function storeView(cluster: Cluster, store: Store, isAdmin: boolean): StoreView {
  const { id, name, url, endpoint, region, maxMiBPerSecond, controlPlaneSchedule, zone } = store;
  const backups = cluster.backups.inStore(name).filter(({ stored }) => stored).length;
  return {
    ...{ id, name, url: isAdmin ? url : null, hasKey: !store.removed, keyFetched: store.isKeyKnown },
    ...{ maxMiBPerSecond, controlPlaneSchedule, zone, damaged: hasKnownDamage(cluster, store) },
    ...(isAdmin && { endpoint, region, backups, warnings: warningsOf(store), faults: store.faults }),
    verifiedAt: timeOrNull(store.verifiedAt),
    createdAt: isoTime(store.createdAt),
  };
}

export function backupStateOf({ jobs }: Cluster, { state, job: id, removed }: Backup): BackupView['state'] {
  if (removed) return 'deleting';
  const job = state === 'running' ? jobs.get(id ?? '') : undefined;
  return job && awaitsWorker(job) ? 'queued' : state;
}

function reasonOf(cluster: Cluster, { state, reason, job: id, store }: Backup): Reason | null {
  if (state === 'damaged') return { code: 'backup-damaged' };
  if (state === 'failed') return { code: 'job-failed', why: reason ?? '' };
  if (state === 'done') return null;
  const { jobs } = cluster;
  const job = state === 'running' ? jobs.get(id ?? '') : jobs.usingStore(store).find(({ kind }) => kind === 'prune');
  if (job) return reasonOfJob(cluster, job);
  const fault = cluster.stores.named(store)[0]?.faults.prune;
  if (fault !== undefined) return { code: 'job-failed', why: fault };
  return state === 'deleting' ? { code: 'job-cancelled', why: 'the prune that was to delete it was called off' } : null;
}

/** A check that read all of a store has verified each backup that was in it. */
function verifiedAtOf({ stores }: Cluster, { state, store, stored, createdAt, verifiedAt }: Backup): number | null {
  const checkedAt = stores.named(store)[0]?.verifiedAt ?? 0;
  const wasThere = state === 'done' && checkedAt > Math.max(createdAt, stored?.at ?? 0);
  return wasThere ? Math.max(checkedAt, verifiedAt ?? 0) : verifiedAt;
}

export function backupView(cluster: Cluster, backup: Backup): BackupView {
  const { id, kind, subject, project, store, plan, job, stored, bootTest } = backup;
  const { snapshot = null, consistency = null, whyNotQuiesced = null, disks = [] } = stored ?? {};
  const { sizeBytes = null, readBytes = null, storedBytes = null, at = backup.createdAt } = stored ?? {};
  return {
    ...{ id, kind, instance: kind === 'instance' ? subject.name : null },
    ...{ volume: kind === 'volume' ? subject.name : null, subjectId: subject.id },
    ...{ project, store, plan: plan?.name ?? null, snapshot, at: isoTime(at) },
    ...{ state: backupStateOf(cluster, backup), ...reasonFields(reasonOf(cluster, backup)) },
    ...{ consistency, whyNotQuiesced, disks: disks.map(({ name, sizeMiB }) => ({ name, sizeMiB })) },
    ...{ sizeBytes, readBytes, storedBytes, verifiedAt: timeOrNull(verifiedAtOf(cluster, backup)) },
    ...{ bootTest: bootTest && { at: isoTime(bootTest.at), error: bootTest.error }, job },
  };
}

export function planView(cluster: Cluster, plan: BackupPlan): BackupPlanView {
  const { id, name, project, labels, group, allProjects, store, schedule, zone, keep, copyTo } = plan;
  const { parallel, bootTest, paused } = plan;
  return {
    ...{ id, name, project, labels, group, allProjects, store, schedule, zone, keep, copyTo },
    ...{ parallel, bootTest, paused, covers: coveredBy(cluster, plan).length },
    underWay: cluster.backups.inStore(store, 'running').filter((backup) => backup.plan?.id === id).length,
    lastRunAt: timeOrNull(plan.lastRunAt),
    nextRunAt: timeOrNull(nextRunOf(plan)),
    createdAt: isoTime(plan.createdAt),
  };
}
