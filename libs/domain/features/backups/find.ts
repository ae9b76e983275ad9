import { isRefused, refuse, type Refused, theOne } from '../../basics/refusal';
import { type Cluster, decidersAbout } from '../../cluster';
import type { BackupPlan } from '../../entities/backup-plan/backup-plan';
import { type Backup, isStored, type StoredBackup } from '../../entities/backup/backup';
import type { Instance } from '../../entities/instance/instance';
import type { Job } from '../../entities/job/job';
import { LOCAL_STORE, type Store } from '../../entities/store/store';

export type StoreRef = Readonly<{ store: string }>;
export type BackupRef = Readonly<{ project: string; backup: string }>;
export type PlanRef = Readonly<{ project: string; plan: string }>;

export const findStore = ({ stores }: Cluster, ref: string, field?: string): Store | Refused =>
  theOne(stores.matching(ref), 'store', ref, field);

/** With no name, it is `local`, or else the one store that there is. */
export function storeOrDefault(cluster: Cluster, ref: string | undefined): Store | Refused {
  if (ref !== undefined) return findStore(cluster, ref, 'store');
  const { stores } = cluster;
  const [store] = stores.size === 1 ? stores.values() : stores.named(LOCAL_STORE);
  if (store) return store;
  return stores.size === 0
    ? refuse('conflict', 'there is no store for backups. An admin can make one with `drover store create`')
    : refuse('invalid', 'is needed, since there are several', 'store');
}

/** Those of the control plane are found from any project. */
export const findBackup = ({ backups }: Cluster, { project, backup }: BackupRef): Backup | Refused =>
  theOne([...backups.matching(backup, project), ...backups.matching(backup)], 'backup', backup);

/** One that is damaged may be tried, since the damage may lie in another of its disks. */
export function usableBackup(cluster: Cluster, ref: BackupRef): StoredBackup | Refused {
  const backup = findBackup(cluster, ref);
  if (isRefused(backup)) return backup;
  if (isStored(backup) && backup.state !== 'deleting') return backup;
  const standing = backup.state === 'running' ? 'is not done yet' : `is ${backup.state}`;
  return refuse('wrong-state', `the backup ${backup.id} ${backup.state === 'failed' ? 'failed' : standing}`);
}

export const findPlan = ({ backupPlans }: Cluster, { project, plan }: PlanRef): BackupPlan | Refused =>
  theOne(backupPlans.matching(plan, project), 'backup plan', plan);

const BOOT_TEST = 'boot-test-';

export const bootTestNameOf = ({ id }: Job): string => `${BOOT_TEST}${id}`;

/** It goes when that test ends. */
export const isOfBootTest = ({ jobs }: Cluster, { id, spec: { name } }: Instance): boolean =>
  name.startsWith(BOOT_TEST) && jobs.get(name.slice(BOOT_TEST.length))?.work.instances[0] === id;

export const aboutStore = decidersAbout('store', (cluster, { store }: StoreRef) => findStore(cluster, store));
export const aboutBackup = decidersAbout('backup', findBackup);
export const aboutStoredBackup = decidersAbout('backup', usableBackup);
export const aboutPlan = decidersAbout('backup-plan', findPlan);
