// What a worker has put in a store, found there, or taken out.
import { refuse } from '../../basics/refusal';
import { accept, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import {
  type Backup,
  type BackupDraft,
  backupFact,
  BLANK_BACKUP,
  isStored,
  type Stored,
} from '../../entities/backup/backup';
import { PLAIN_PROJECT, projectFact } from '../../entities/project/project';
import { jobsCreated, type NewJob } from '../jobs/begin';
import { byItsWorker, type Claim, finished, isHeldBy } from './claim';
import { backupJob, earlierFailuresOf, storeJob, unlessWaiting } from './new-jobs';
import { deletions, expiredBy, pinOf } from './retention';

/** What its plan does next with a backup that is done. */
function sequelsOf(cluster: Cluster, backup: BackupDraft, { newId }: Context): NewJob[] {
  const { id: plan, copyTo = null, bootTest } = cluster.backupPlans.get(backup.plan?.id ?? '') ?? {};
  const [store] = cluster.stores.named(backup.store);
  const isCopied = store && copyTo !== null && copyTo !== store.name;
  // A guest that does not boot holds its test for minutes, and each test takes a clone and pins a backup.
  const isInTest = ({ id }: BackupDraft): boolean =>
    cluster.jobs.usingBackup(id).some(({ kind }) => kind === 'boot-test');
  const isTested =
    bootTest && backup.kind === 'instance' && !cluster.backups.ofSubject(backup.subject.id).some(isInTest);
  return [
    ...(isCopied
      ? unlessWaiting(cluster, storeJob(newId(), 'copy', store, { stores: [store.name, copyTo], plan }))
      : []),
    ...(isTested ? [backupJob(newId(), 'boot-test', backup, { plan })] : []),
  ];
}

/** `backup` is its id, since the job may have ended meanwhile. */
type RecordBackup = Claim & Readonly<{ backup: string; stored: Stored }>;

export function recordBackup(cluster: Cluster, command: RecordBackup, context: Context): Decision {
  const { stored } = command;
  const job = cluster.jobs.get(command.job);
  const backup = cluster.backups.get(command.backup);
  if (backup?.stored?.snapshot === stored.snapshot) return accept([]);
  if (!backup || !isHeldBy(job, command.worker)) return discardSnapshot(cluster, command, context);
  const done = { ...backup, state: 'done', stored } as const;
  const expired = deletions(cluster, backup.store, expiredBy(cluster, [done]), context);
  return accept([
    ...[backupFact('backup.done', done), finished(job), ...earlierFailuresOf(cluster, backup), ...expired.facts],
    ...jobsCreated(cluster, [...sequelsOf(cluster, done, context), ...expired.jobs]),
  ]);
}

/**
 * The job was called off just as its snapshot was written. A prune may have begun since, so it is not trusted. If another
 * worker has the job, the first prune after that one's backup removes this snapshot.
 */
function discardSnapshot(cluster: Cluster, command: RecordBackup, context: Context): Decision {
  const job = cluster.jobs.get(command.job);
  const [store] = job?.work.stores ?? [];
  if (!job || store === undefined || job.claim?.worker !== command.worker)
    return refuse('conflict', 'another worker has the job');
  const { project, subject } = job;
  const kind = subject.kind === 'instance' || subject.kind === 'volume' ? subject.kind : 'control-plane';
  const own = { id: context.newId(), kind, project, subject: { id: job.id, name: subject.name }, store } as const;
  const stray = { ...BLANK_BACKUP, ...own, state: 'done', stored: command.stored } as const;
  const { facts, jobs } = deletions(cluster, store, [stray], context);
  return accept([...facts, ...jobsCreated(cluster, jobs)]);
}

/** What is true of a snapshot, however it came to its store. */
const asFound = (stored: Stored): Stored => ({
  ...{ ...stored, readBytes: null, storedBytes: null, checkpoint: null },
  disks: stored.disks.map((disk) => ({ ...disk, volume: null })),
});

function byFamily(backups: readonly BackupDraft[]): BackupDraft[][] {
  const families = new Map<string, BackupDraft[]>();
  for (const backup of backups) {
    const key = `${backup.subject.id}/${backup.plan?.id ?? ''}`;
    families.set(key, [...(families.get(key) ?? []), backup]);
  }
  return [...families.values()];
}

/** `copies` has the id of each copy's snapshot, by the id of its backup. Retention holds in the target too. */
export const recordCopies = byItsWorker<Readonly<{ copies: Readonly<Record<string, string>> }>>(
  (job, command, cluster, context) => {
    const [, store = ''] = job.work.stores ?? [];
    const known = new Set(cluster.backups.inStore(store).map(({ stored }) => stored?.snapshot));
    const copies = Object.entries(command.copies).flatMap(([id, snapshot]): BackupDraft[] => {
      const source = cluster.backups.get(id);
      if (!source || !isStored(source) || known.has(snapshot)) return [];
      const stored = asFound({ ...source.stored, snapshot });
      return [
        { ...source, id: context.newId(), store, state: 'done', reason: null, job: null, verifiedAt: null, stored },
      ];
    });
    const outdated = byFamily(copies).flatMap((family) => expiredBy(cluster, family));
    const { facts, jobs } = deletions(cluster, store, outdated, context);
    return [...copies.map((copy) => backupFact('backup.copied', copy)), ...facts, ...jobsCreated(cluster, jobs)];
  },
);

export type FoundBackup = Pick<BackupDraft, 'kind' | 'project' | 'subject' | 'plan'> & Readonly<{ stored: Stored }>;

/** `gone` are the ids of backups whose snapshots are no longer there. */
type RecordScan = Readonly<{ found: readonly FoundBackup[]; gone: readonly string[] }>;

/** A backup goes to the project of its name, which is made if need be. Only a plan that is still there deletes any. */
export const recordScan = byItsWorker<RecordScan>((job, { found, gone }, cluster, { newId }) => {
  const [store = ''] = job.work.stores ?? [];
  const known = new Set(cluster.backups.inStore(store).map(({ stored }) => stored?.snapshot));
  const made = new Map<string, string>();
  const facts: ClusterFact[] = [];
  const projectNamed = (name: string): string => {
    const spelt = cluster.projects.named(name)[0]?.name ?? made.get(name.toLowerCase());
    if (spelt !== undefined) return spelt;
    made.set(name.toLowerCase(), name);
    facts.push(projectFact('project.created', { ...PLAIN_PROJECT, id: newId(), name }));
    return name;
  };
  for (const { project, stored, ...backup } of found.filter((each) => !known.has(each.stored.snapshot))) {
    const own = { id: newId(), store, project: project && projectNamed(project), stored: asFound(stored) };
    facts.push(backupFact('backup.found', { ...BLANK_BACKUP, ...backup, ...own, state: 'done' }));
  }
  const lost = inStore(cluster, store, gone).filter((backup) => !pinOf(cluster, backup));
  return [...facts, ...lost.map((backup) => backupFact('backup.deleted', backup))];
});

export const inStore = ({ backups }: Cluster, store: string, ids: readonly string[]): Backup[] =>
  [...new Set(ids)].flatMap((id) => backups.get(id) ?? []).filter((each) => each.store === store && isStored(each));

/** A prune has taken its backups' snapshots out of the store. */
export const recordForgotten = byItsWorker(({ work: { stores = [], backups = [] } }, _command, cluster) =>
  inStore(cluster, stores[0] ?? '', backups).map((backup) => backupFact('backup.deleted', backup)),
);
