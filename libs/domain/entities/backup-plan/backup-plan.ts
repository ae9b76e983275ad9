import { streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { evolvePlain, type PlainEntity, type PlainFact } from '../../basics/plain-entity';
import { Registry } from '../../basics/registry';
import type { Keep } from '../../values/retention';

export type PlanOptions = Readonly<{
  /** It covers the instances that have all these labels and are in this group. With neither, it covers loose volumes too. */
  labels: Readonly<Record<string, string>>;
  group: string | null;
  /** It covers every project, and not just its own. */
  allProjects: boolean;
  store: string;
  schedule: string;
  zone: string;
  keep: Keep;
  copyTo: string | null;
  /** How many of its backups are made at once. */
  parallel: number;
  bootTest: boolean;
  paused: boolean;
}>;

/** Its schedule counts from `scheduledAt`: its latest run, or the latest change of when it runs. */
type Standing = PlanOptions & Readonly<{ project: string; scheduledAt: number; lastRunAt: number | null }>;

const PLAN_EVENTS = {
  'backup-plan.created': 'A plan for backups was made',
  'backup-plan.changed': 'Its options changed',
  'backup-plan.ran': 'It was due, or was told to run, and its backups are queued',
  'backup-plan.deleted': 'It was deleted. Its backups stay',
} as const;

export type BackupPlan = PlainEntity<Standing>;
export type PlanDraft = Standing & Pick<BackupPlan, 'id' | 'name'>;
export type BackupPlanFact = PlainFact<keyof typeof PLAN_EVENTS, Standing>;

export function planFact(type: BackupPlanFact['type'], plan: PlanDraft): BackupPlanFact {
  const { name, project, labels, group, allProjects, store, schedule, zone, keep, copyTo } = plan;
  const { parallel, bootTest, paused, scheduledAt, lastRunAt } = plan;
  const what = { name, project, labels, group, allProjects };
  const data = { ...what, store, schedule, zone, keep, copyTo, parallel, bootTest, paused, scheduledAt, lastRunAt };
  return { type, stream: streamOf('backup-plan', plan.id), data };
}

export const BACKUP_PLAN_KIND: EntityKind<BackupPlan, BackupPlanFact> = {
  events: PLAN_EVENTS,
  evolve: evolvePlain,
  newRegistry: () => new Registry((plan) => plan),
};
