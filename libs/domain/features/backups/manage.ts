// What people ask of one backup.
import { streamOf } from '../../basics/entity';
import { isRefused, refuse, type Refused, refuseFor } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import { backupFact, CONTROL_PLANE, type StoredBackup } from '../../entities/backup/backup';
import { ROOT_DISK } from '../../values/instance-spec';
import { busyDisks, findInstance } from '../instances/find';
import { jobsCreated } from '../jobs/begin';
import { cancelling } from '../jobs/cancel';
import { isBehind } from '../volumes/disks';
import { findVolume } from '../volumes/find';
import { aboutBackup, aboutStoredBackup, storeOrDefault } from './find';
import { backupJob, backupsQueued, type Wanted, wantedBackup } from './new-jobs';
import { deletions, pinOf } from './retention';
import { hostOf, sourceOf } from './source';

type CreateBackup = Readonly<{
  project: string;
  instance?: string;
  volume?: string;
  controlPlane?: boolean;
  store?: string;
}>;

/** Of one subject, or on one backup. More could only wait for these. */
const MAX_UNDER_WAY = 8;

function subjectOf(cluster: Cluster, command: CreateBackup): Pick<Wanted, 'kind' | 'project' | 'subject'> | Refused {
  const { project, instance, volume, controlPlane = false } = command;
  if ([instance !== undefined, volume !== undefined, controlPlane].filter(Boolean).length !== 1)
    return refuse('invalid', 'name one thing to back up: an instance, a volume or the control plane', 'instance');
  if (controlPlane) return { kind: 'control-plane', project: null, subject: CONTROL_PLANE };
  const found =
    instance === undefined
      ? findVolume(cluster, { project, volume: volume ?? '' })
      : findInstance(cluster, { project, instance });
  if (isRefused(found)) return found;
  return 'spec' in found
    ? { kind: 'instance', project, subject: { id: found.id, name: found.spec.name } }
    : { kind: 'volume', project, subject: { id: found.id, name: found.name } };
}

/** `more` are those that the same command has made already. */
export function checkQuota({ projects, backups }: Cluster, project: string, more = 0): Refused | null {
  const { backups: quota = Infinity } = projects.named(project)[0]?.quota ?? {};
  const used = backups.countIn(project) + more;
  return used < quota
    ? null
    : refuseFor('quota-exceeded', { code: 'over-quota', project, unit: 'backups', quota, used, more: 1 });
}

/** What will pass by itself, such as another job, is waited for. */
function checkSource(cluster: Cluster, wanted: Wanted): Refused | null {
  const source = sourceOf(cluster, wanted);
  if (!source) return refuse('wrong-state', `${wanted.subject.name} is being destroyed`);
  const { instance, project } = source;
  if (instance && isBehind(cluster, instance)) return busyDisks(cluster, instance);
  const host = hostOf(cluster, source);
  return isRefused(host) ? host : checkQuota(cluster, project);
}

export function createBackup(cluster: Cluster, command: CreateBackup, context: Context): Decision {
  const subject = subjectOf(cluster, command);
  if (isRefused(subject)) return subject;
  const store = storeOrDefault(cluster, command.store);
  if (isRefused(store)) return store;
  const wanted = { ...subject, store: store.name, plan: null };
  const { id, name } = wanted.subject;
  if (cluster.backups.ofSubject(id).filter(({ state }) => state === 'running').length >= MAX_UNDER_WAY)
    return refuse('conflict', `${name} has ${MAX_UNDER_WAY} backups under way already`);
  const refusal = wanted.kind === 'control-plane' ? null : checkSource(cluster, wanted);
  if (refusal) return refusal;
  const backup = wantedBackup(wanted, context);
  return accept(backupsQueued(cluster, [backup]), [streamOf('backup', backup.id)]);
}

export const deleteBackup = aboutBackup((backup, _command, cluster, context) => {
  const { state, job } = backup;
  if (state === 'running') return cancelling(cluster.jobs.get(job ?? ''), `${context.actor} deleted it`, true);
  if (state === 'failed') return [backupFact('backup.deleted', backup)];
  const pin = state === 'deleting' ? null : pinOf(cluster, backup);
  if (pin) return refuse('in-use', pin);
  const { facts, jobs } = deletions(cluster, backup.store, [backup], context);
  return [...facts, ...jobsCreated(cluster, jobs)];
});

const checkLoad = ({ jobs }: Cluster, { id }: StoredBackup): Refused | null =>
  jobs.usingBackup(id).length < MAX_UNDER_WAY ? null : refuse('conflict', `${MAX_UNDER_WAY} jobs use it already`);

export const verifyBackup = aboutStoredBackup(
  (backup, _command, cluster, { newId }) =>
    checkLoad(cluster, backup) ?? jobsCreated(cluster, [backupJob(newId(), 'verify', backup)]),
);

export function checkDisk({ kind, stored }: StoredBackup, disk: string | undefined): Refused | null {
  if (kind === 'control-plane')
    return refuse('conflict', 'that is a backup of the control plane. `drover admin restore` reads it');
  const names = stored.disks.map(({ name }) => name);
  return disk === undefined || names.includes(disk)
    ? null
    : refuse('not-found', `the backup has no disk "${disk}". It has ${listNames(names)}`, 'disk');
}

type GetFile = Readonly<{ path: string; disk?: string; partition?: string }>;

/** As a job it waits for the store like any other, and the log says who read what. */
export const getBackupFile = aboutStoredBackup<GetFile>((backup, { path, disk, partition }, cluster, { newId }) => {
  const file = { path, disk: disk ?? backup.stored.disks[0]?.name ?? ROOT_DISK, partition };
  const refusal = checkDisk(backup, disk) ?? checkLoad(cluster, backup);
  return refusal ?? jobsCreated(cluster, [backupJob(newId(), 'get-file', backup, { file })]);
});
