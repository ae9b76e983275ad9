import { type Backup, type BackupPlan, type Cluster, listNames, nextRunOf, type Store } from '#libs/domain';
import type { Rule } from './rule';

/** An orchestrator that restarts, or a log that recovers, makes a plan a little late. */
const LATE_MS = 10 * 60_000;
const DAY_MS = 24 * 3600_000;

const stillExists = ({ instances, volumes }: Cluster, { kind, subject }: Backup): boolean =>
  kind === 'control-plane' || !!instances.get(subject.id) || volumes.get(subject.id)?.trash === null;

const isNewest = ({ backups }: Cluster, { subject, store, stored }: Backup): boolean =>
  !backups.ofSubject(subject.id).some((each) => each.store === store && (each.stored?.at ?? 0) > (stored?.at ?? 0));

const failed: Rule<Backup> = (backup, { cluster }) =>
  backup.state === 'failed' && stillExists(cluster, backup)
    ? `its latest backup to ${backup.store} failed: ${backup.reason ?? ''}`
    : null;

const damaged: Rule<Backup> = ({ id, state, store }) =>
  state === 'damaged'
    ? `its backup ${id} in ${store} is damaged. Make a new backup, which may mend it, or else run \`drover backup delete ${id}\``
    : null;

const unbootable: Rule<Backup> = (backup, { cluster }) =>
  backup.bootTest?.error && backup.state === 'done' && isNewest(cluster, backup)
    ? `its latest backup, ${backup.id}, failed its boot test: ${backup.bootTest.error}`
    : null;

export const BACKUP_RULES: readonly Rule<Backup>[] = [failed, damaged, unbootable];

const missed: Rule<BackupPlan> = (plan, { signals: { nowMs = 0 } }) =>
  nowMs > (nextRunOf(plan) ?? Infinity) + LATE_MS ? 'it is overdue, and has not begun' : null;

/** A backup is overdue once it has taken a day, or its plan has been due again. */
const unfinished: Rule<BackupPlan> = ({ id, store, lastRunAt }, { cluster, signals: { nowMs = 0 } }) => {
  const since = Math.max((lastRunAt ?? 0) - LATE_MS, nowMs - DAY_MS);
  const late = cluster.backups
    .inStore(store, 'running')
    .filter((each) => each.plan?.id === id && each.createdAt < since);
  const names = listNames(late.map(({ subject }) => subject.name));
  return late.length > 0 ? `its backups of ${names} are overdue. \`drover job list\` says what they wait for` : null;
};

export const PLAN_RULES: readonly Rule<BackupPlan>[] = [missed, unfinished];

const keyAdvice = ({ name }: Store): string =>
  `has never been fetched, and without it the backups cannot be read if this cluster is lost. Keep what \`drover store key ${name}\` prints in a safe place`;

/** What would make a store useless in a disaster. */
export const warningsOf = (store: Store): string[] => [
  ...(store.isKeyKnown ? [] : [`its key ${keyAdvice(store)}`]),
  ...(store.isBesideGuests
    ? ['it lies on the same disk as the guests, and would be lost with them. `drover store create` adds one elsewhere']
    : []),
];

const keyAtRisk: Rule<Store> = (store, { cluster }) =>
  !store.isKeyKnown && cluster.backups.hasAnyIn(store.name, 'done') ? `its key ${keyAdvice(store)}` : null;

const unrepaired: Rule<Store> = ({ name, damagedPacks }) =>
  damagedPacks.length > 0
    ? `it has damaged data, and is not pruned until that is repaired. \`drover store repair ${name}\` tries again`
    : null;

const faulty: Rule<Store> = ({ faults }) =>
  Object.entries(faults)
    .map(([kind, error]) => `its latest ${kind} failed: ${error.replace(/\.$/, '')}`)
    .join('; ') || null;

export const STORE_RULES: readonly Rule<Store>[] = [keyAtRisk, unrepaired, faulty];
