import type { Cluster, ClusterFact, Context } from '../../cluster';
import {
  type BackupDraft,
  backupFact,
  CONTROL_PLANE,
  isGood,
  isStored,
  newestFirst,
} from '../../entities/backup/backup';
import { type Keep, keptBy } from '../../values/retention';
import type { NewJob } from '../jobs/begin';
import { storeJob, unlessWaiting } from './new-jobs';

const CONTROL_PLANE_KEEP: Keep = { last: 3, daily: 7, weekly: 4 };

/** Facts, and the jobs that they call for. One command makes all its jobs at once. */
export type Outcome = Readonly<{ facts: readonly ClusterFact[]; jobs: readonly NewJob[] }>;

/** Why it cannot be deleted just now, if it cannot. */
export function pinOf({ jobs, volumes }: Cluster, { id }: BackupDraft, but?: string): string | null {
  const job = jobs.usingBackup(id).find((each) => each.id !== but);
  if (job) return `the job ${job.id} (${job.kind}) uses it`;
  const [volume] = volumes.behind(id);
  return volume ? `${volume.name}, in the trash, has yet to be filled from it. Purge that first` : null;
}

/** They stay listed until a prune has had the store to itself. */
export function deletions(cluster: Cluster, name: string, backups: readonly BackupDraft[], context: Context): Outcome {
  const [store] = backups.length > 0 ? cluster.stores.named(name) : [];
  const facts = backups
    .filter(({ state }) => state !== 'deleting')
    .map((backup) => backupFact('backup.deleting', backup, { state: 'deleting' }));
  return { facts, jobs: store ? unlessWaiting(cluster, storeJob(context.newId(), 'prune', store)) : [] };
}

/** There are none for what another cluster made: its plans and its control plane have other ids. */
function rulesFor({ backupPlans, stores }: Cluster, { subject, plan, store }: BackupDraft): [Keep, string] | undefined {
  if (subject.id === CONTROL_PLANE.id) return [CONTROL_PLANE_KEEP, stores.named(store)[0]?.zone ?? 'UTC'];
  const { keep, zone } = backupPlans.get(plan?.id ?? '') ?? {};
  return keep && zone ? [keep, zone] : undefined;
}

/**
 * The backups that are no longer wanted once these have arrived. All are of one subject, plan and store. Only good ones
 * count, so the newest good one always stays, as does the newest that is known to boot. One that is damaged stays for as
 * long as an older good one does.
 */
export function expiredBy(cluster: Cluster, arrivals: readonly BackupDraft[]): BackupDraft[] {
  const [first] = arrivals;
  const rules = first && rulesFor(cluster, first);
  if (!first || !rules) return [];
  const earlier = cluster.backups
    .ofSubject(first.subject.id)
    .filter(({ store, plan, state }) => store === first.store && plan?.id === first.plan?.id && state !== 'deleting')
    .filter(({ id }) => !arrivals.some((each) => each.id === id));
  const all = [...arrivals, ...earlier].filter(isStored).sort(newestFirst);
  const good = all.filter(isGood).map((backup) => ({ backup, at: backup.stored.at }));
  const kept = [...keptBy(good, ...rules)].map(({ backup }) => backup);
  const booted = good.find(({ backup }) => backup.bootTest?.error === null)?.backup;
  const oldestAt = Math.min(...kept.map(({ stored }) => stored.at));
  return all.filter(
    (each) =>
      (each.state === 'done' ? !kept.includes(each) && each !== booted : each.stored.at < oldestAt) &&
      !pinOf(cluster, each),
  );
}

/** Whether an older backup would go once this one is done. */
export function replacesAnother(cluster: Cluster, backup: BackupDraft, now: number): boolean {
  const like = cluster.backups.ofSubject(backup.subject.id).find(isGood);
  return !!like && expiredBy(cluster, [{ ...backup, state: 'done', stored: { ...like.stored, at: now } }]).length > 0;
}
