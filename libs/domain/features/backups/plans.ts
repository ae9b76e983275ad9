import { differences } from '../../basics/differences';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { accept, acceptOne, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import { type BackupPlan, type PlanDraft, planFact, type PlanOptions } from '../../entities/backup-plan/backup-plan';
import { type BackupDraft, backupFact } from '../../entities/backup/backup';
import { checkSchedule, nextTimeOf } from '../../values/schedule';
import { findGroup } from '../groups/find';
import { cancelling } from '../jobs/cancel';
import { coveredBy } from './coverage';
import { aboutPlan, findStore, storeOrDefault } from './find';
import { checkQuota } from './manage';
import { backupsQueued, earlierFailuresOf, wantedBackup } from './new-jobs';
import { replacesAnother } from './retention';

const MAX_PLANS = 100;

const NEW_PLAN = {
  ...{ labels: {}, group: null, allProjects: false, zone: 'UTC', keep: { daily: 7, weekly: 4, monthly: 6 } },
  ...{ copyTo: null, parallel: 4, bootTest: false, paused: false, lastRunAt: null },
} as const;

/** Gives it with its stores and its group as they are spelt. Only what is `given` is looked up. */
function checked(cluster: Cluster, plan: PlanDraft, given: Partial<PlanOptions>): PlanDraft | Refused {
  const store = findStore(cluster, plan.store, 'store');
  if (isRefused(store)) return store;
  const copy = plan.copyTo === null ? null : findStore(cluster, plan.copyTo, 'copyTo');
  if (copy && isRefused(copy)) return copy;
  if (copy === store) return refuse('invalid', 'must be another store than its own', 'copyTo');
  if (plan.allProjects && plan.group !== null) return refuse('invalid', 'is of one project', 'group');
  const group = given.group ? findGroup(cluster, { project: plan.project, group: given.group }) : undefined;
  if (group && isRefused(group)) return group;
  if (!Object.values(plan.keep).some((count) => count > 0))
    return refuse('invalid', 'must keep something, as with daily=7', 'keep');
  const spelt = { store: store.name, copyTo: copy?.name ?? null, group: group?.name ?? plan.group };
  return checkSchedule(plan, { schedule: 'schedule', zone: 'zone' }) ?? { ...plan, ...spelt };
}

type CreatePlan = Readonly<{ project: string; request: Pick<BackupPlan, 'name' | 'schedule'> & Partial<PlanOptions> }>;

export function createPlan(cluster: Cluster, { project, request }: CreatePlan, { newId, now }: Context): Decision {
  const { name, schedule } = request;
  if (cluster.backupPlans.named(name, project).length > 0)
    return refuse('name-taken', `the project ${project} already has a backup plan "${name}"`, 'name');
  if ([...cluster.backupPlans.values()].filter((plan) => plan.project === project).length >= MAX_PLANS)
    return refuse('conflict', `a project has at most ${MAX_PLANS} backup plans`);
  const store = storeOrDefault(cluster, request.store);
  if (isRefused(store)) return store;
  const own = { id: newId(), name, project, schedule, store: store.name, scheduledAt: now };
  const plan = checked(cluster, { ...NEW_PLAN, ...request, ...own }, request);
  return isRefused(plan) ? plan : acceptOne(planFact('backup-plan.created', plan));
}

export const changePlan = aboutPlan<Readonly<{ changes: Partial<PlanOptions> }>>((plan, command, cluster, { now }) => {
  const after = checked(cluster, { ...plan, ...differences<PlanDraft>(plan, command.changes) }, command.changes);
  if (isRefused(after)) return after;
  const changes = differences<PlanDraft>(plan, after);
  if (!changes) return [];
  const isRescheduled = 'schedule' in changes || 'zone' in changes || 'paused' in changes;
  return [planFact('backup-plan.changed', isRescheduled ? { ...after, scheduledAt: now } : after)];
});

/** Its backups stay until they are deleted by hand. Those that have yet to begin are called off. */
export const deletePlan = aboutPlan((plan, _command, { jobs }) => [
  ...jobs.waiting
    .filter(({ kind, work }) => kind === 'backup' && work.plan === plan.id)
    .flatMap((job) => cancelling(job, 'its plan was deleted', true)),
  planFact('backup-plan.deleted', plan),
]);

export const nextRunOf = ({ paused, schedule, zone, scheduledAt }: BackupPlan): number | null =>
  paused ? null : nextTimeOf(schedule, zone, scheduledAt);

/** What its last run has yet to back up is not queued twice. */
function run(cluster: Cluster, plan: BackupPlan, scheduledAt: number, context: Context): ClusterFact[] {
  const { id, name, store } = plan;
  const unfinished = cluster.backups.inStore(store, 'running').filter((backup) => backup.plan?.id === id);
  const underWay = new Set(unfinished.map(({ subject }) => subject.id));
  const queued: BackupDraft[] = [];
  const refused: ClusterFact[] = [];
  const counts = new Map<string, number>();
  for (const covered of coveredBy(cluster, plan).filter(({ subject }) => !underWay.has(subject.id))) {
    const backup = wantedBackup({ ...covered, store, plan: { id, name } }, context);
    const count = counts.get(covered.project) ?? 0;
    const reason = checkQuota(cluster, covered.project, count)?.refusal.detail;
    counts.set(covered.project, count + 1);
    // Otherwise a project that has reached its quota could never again make the backup that frees some.
    if (reason === undefined || replacesAnother(cluster, backup, context.now)) queued.push(backup);
    else {
      const failed = backupFact('backup.failed', backup, { state: 'failed', reason, job: null });
      refused.push(...earlierFailuresOf(cluster, backup), failed);
    }
  }
  const ran = planFact('backup-plan.ran', { ...plan, scheduledAt, lastRunAt: context.now });
  return [ran, ...refused, ...backupsQueued(cluster, queued)];
}

export const runPlan = aboutPlan((plan, _command, cluster, context) => run(cluster, plan, plan.scheduledAt, context));

/** However many of its times were missed, it runs once. */
export function stepPlan(cluster: Cluster, command: Readonly<{ plan: string }>, context: Context): Decision {
  const plan = cluster.backupPlans.get(command.plan);
  const isDue = plan && (nextRunOf(plan) ?? Infinity) <= context.now;
  return accept(isDue ? run(cluster, plan, context.now, context) : []);
}
