// Work on a whole store.
import { isRefused, refuse } from '../../basics/refusal';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import { CONTROL_PLANE } from '../../entities/backup/backup';
import { type Store, storeFact } from '../../entities/store/store';
import { nextTimeOf } from '../../values/schedule';
import { jobsCreated } from '../jobs/begin';
import { aboutStore, findStore } from './find';
import { backupsQueued, storeJob, wantedBackup } from './new-jobs';

const MAX_QUEUED = 8;

type StoreWork = Readonly<
  { kind: 'scan' | 'prune' | 'repair' } | { kind: 'check'; readData?: boolean } | { kind: 'copy'; to: string }
>;

/** Given a damaged copy of some data and a good one, restic's prune may keep the wrong one. */
export const hasKnownDamage = ({ backups }: Cluster, { name, damagedPacks }: Store): boolean =>
  damagedPacks.length > 0 || backups.hasAnyIn(name, 'damaged');

export const workOnStore = aboutStore<Readonly<{ work: StoreWork }>>((store, { work }, cluster, { newId }) => {
  const target = work.kind === 'copy' ? findStore(cluster, work.to, 'to') : undefined;
  if (target && isRefused(target)) return target;
  if (target === store) return refuse('invalid', 'must be another store', 'to');
  if (cluster.jobs.usingStore(store.name).filter(({ kind }) => kind === work.kind).length >= MAX_QUEUED)
    return refuse('conflict', `${store.name} has ${MAX_QUEUED} jobs of that kind already`);
  if (work.kind === 'prune' && hasKnownDamage(cluster, store))
    return refuse('conflict', `${store.name} has damaged data. Delete the backups that it affects first`);
  const details = {
    ...(target && { stores: [store.name, target.name] }),
    ...(work.kind === 'check' && work.readData && ({ readData: true } as const)),
  };
  return jobsCreated(cluster, [storeJob(newId(), work.kind, store, details)]);
});

export function controlPlaneDueAt({ controlPlaneSchedule, zone, scheduledAt }: Store): number | null {
  if (controlPlaneSchedule === null || scheduledAt === null) return null;
  return nextTimeOf(controlPlaneSchedule, zone, scheduledAt);
}

/** A time that was missed is made up once, late. */
export function stepStore(cluster: Cluster, command: Readonly<{ store: string }>, context: Context): Decision {
  const store = cluster.stores.get(command.store);
  if (!store || (controlPlaneDueAt(store) ?? Infinity) > context.now) return accept([]);
  const wanted = {
    kind: 'control-plane',
    project: null,
    subject: CONTROL_PLANE,
    store: store.name,
    plan: null,
  } as const;
  const isUnderWay = cluster.backups.inStore(store.name, 'running').some(({ kind }) => kind === wanted.kind);
  return accept([
    storeFact('store.changed', store, { scheduledAt: context.now }),
    ...(isUnderWay ? [] : backupsQueued(cluster, [wantedBackup(wanted, context)])),
  ]);
}
