// The jobs of backup-workers begin with no host, and hold nothing until one is claimed.
import { type BackupDraft, backupFact, BLANK_BACKUP } from '../../entities/backup/backup';
import type { Work } from '../../entities/job/job';
import type { StoreDraft } from '../../entities/store/store';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import type { WorkerJobKind } from '../../values/job-kind';
import { jobsCreated, type NewJob } from '../jobs/begin';

const NOTHING_HELD = { volumes: [], instances: [] };

export const storeJob = (id: string, kind: WorkerJobKind, store: StoreDraft, work: Partial<Work> = {}): NewJob => ({
  ...{ id, kind, project: null, host: null },
  subject: { kind: 'store', id: store.id, name: store.name },
  work: { ...NOTHING_HELD, stores: [store.name], ...work },
});

/** It is said to be about what the backup is of. */
export function backupJob(id: string, kind: WorkerJobKind, backup: BackupDraft, work: Partial<Work> = {}): NewJob {
  const { project, store } = backup;
  const subject =
    backup.kind === 'control-plane'
      ? ({ kind: 'store', id: null, name: store } as const)
      : { kind: backup.kind, ...backup.subject };
  const own = { ...NOTHING_HELD, stores: [store], backups: [backup.id] };
  return { id, kind, project, host: null, subject, work: { ...own, ...work } };
}

/** Gives none if one that would do the same work has yet to begin. */
export function unlessWaiting({ jobs }: Cluster, job: NewJob): NewJob[] {
  const { kind, work } = job;
  const isWaiting = jobs
    .usingStore(work.stores?.[0] ?? '')
    .some(
      (each) =>
        each.kind === kind &&
        !each.claim &&
        each.work.plan === work.plan &&
        String(each.work.stores) === String(work.stores),
    );
  return isWaiting ? [] : [job];
}

export type Wanted = Pick<BackupDraft, 'kind' | 'project' | 'subject' | 'store' | 'plan'>;

export const wantedBackup = (wanted: Wanted, { newId }: Context): BackupDraft => ({
  ...{ ...BLANK_BACKUP, ...wanted },
  ...{ id: newId(), state: 'running', job: newId() },
});

export function backupsQueued(cluster: Cluster, backups: readonly BackupDraft[]): ClusterFact[] {
  const jobs = backups.map((backup) => {
    const kind = backup.kind === 'control-plane' ? 'control-plane-backup' : 'backup';
    return backupJob(backup.job ?? backup.id, kind, backup, { plan: backup.plan?.id });
  });
  return [...backups.map((backup) => backupFact('backup.created', backup)), ...jobsCreated(cluster, jobs)];
}

/** A failure stays listed until the next backup of that subject to that store has ended. */
export const earlierFailuresOf = ({ backups }: Cluster, { id, subject, store }: BackupDraft): ClusterFact[] =>
  backups
    .ofSubject(subject.id)
    .filter((each) => each.state === 'failed' && each.store === store && each.id !== id)
    .map((each) => backupFact('backup.deleted', each));
