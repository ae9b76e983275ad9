// A restore makes a new instance or a new volume, unless it is in place.
import type { InstanceSpec, Nic } from '#libs/instance-fields';
import { without } from '../../basics/dictionary';
import { idOf, streamOf } from '../../basics/entity';
import type { Reason } from '../../basics/reason';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import { instanceMadeBy } from '../../entities/instance/events';
import { volumeCreated, type VolumeDraft } from '../../entities/volume/volume';
import { type InstanceRequest, ROOT_DISK, SERVICE_LABEL, withDefaults } from '../../values/instance-spec';
import { LOCAL_POOL, SHARED_POOL } from '../../values/stored-file';
import { specOfClone } from '../disks/clone';
import { cdromsWhereFound } from '../instances/cdroms';
import { admit, checkLength, checkNames } from '../instances/create';
import { stillExists, whatIsTaken, whereFree } from '../instances/import';
import { beginJob } from '../jobs/begin';
import { QuotaBudget } from '../tenancy/quota';
import { VolumeEdits } from '../volumes/edits';
import { checkVolumeName, findPool } from '../volumes/find';
import { newVolume } from '../volumes/new-volume';
import { standingAlone } from '../volumes/replace';
import { type BackupRef, usableBackup } from './find';
import { checkDisk } from './manage';
import { restoreInPlace } from './restore-in-place';
import {
  type BackupContents,
  bringsTpmState,
  checkInstant,
  hostToFill,
  type ListedDisk,
  type RestoreWishes,
  type Restoring,
  workOfRestore,
} from './restore-target';

type RestoreBackup = BackupRef & RestoreWishes & Readonly<{ contents: BackupContents }>;

/** A backup may come from a cluster with other pools. */
const poolFor = ({ pools }: Cluster, { pool, contents }: Restoring, disk: ListedDisk): string =>
  pool ?? pools.termsOf(disk.pool)?.name ?? (contents.request?.ha ? SHARED_POOL : LOCAL_POOL);

const draftOf = (
  cluster: Cluster,
  restoring: Restoring,
  disk: ListedDisk,
  own: Pick<VolumeDraft, 'id' | 'name'> & Partial<VolumeDraft>,
): VolumeDraft =>
  newVolume(cluster, {
    ...{ project: restoring.project, pool: poolFor(cluster, restoring, disk), sizeMiB: disk.sizeMiB },
    ...{ ...standingAlone(disk.sizeMiB), ...own },
  });

/** The plain refusal would leave out the way that most want. */
function withAdvice(refused: Refused | null, { name }: Restoring): Refused | null {
  if (!refused || name !== undefined) return refused;
  const detail = `${refused.refusal.detail}. Give another name, or restore it in place`;
  return { ok: false, refusal: { ...refused.refusal, detail } };
}

function restoreVolume(cluster: Cluster, restoring: Restoring, disk: ListedDisk, { newId }: Context): Decision {
  const { project, backup, host: required } = restoring;
  const { name = backup.kind === 'volume' ? backup.subject.name : `${backup.subject.name}.${disk.name}` } = restoring;
  const volume = draftOf(cluster, restoring, disk, { id: newId(), name, keep: true });
  const host =
    checkLength(name) ??
    withAdvice(checkVolumeName(cluster, project, name), restoring) ??
    new QuotaBudget(cluster, project).takeDisk(disk.sizeMiB) ??
    hostToFill(cluster, { volumes: [volume], instance: undefined, required });
  if (isRefused(host)) return host;
  const details = { ...workOfRestore(restoring), isNew: true } as const;
  const job = { id: newId(), kind: 'restore', host, volumes: [volume], instance: undefined, details } as const;
  return accept([volumeCreated(volume), ...beginJob(cluster, job)], [streamOf('volume', volume.id)]);
}

function specOf(cluster: Cluster, restoring: Restoring, request: InstanceRequest, root: ListedDisk): InstanceSpec {
  const asked = withDefaults(request);
  return {
    ...asked,
    labels: without(asked.labels, SERVICE_LABEL, 'drover.group'),
    storage: poolFor(cluster, restoring, root),
    diskMiB: root.sizeMiB,
    cdroms: cdromsWhereFound(cluster, restoring.project, request.cdroms),
    disks: restoring.disks.filter((disk) => disk !== root).map(({ name, sizeMiB }) => ({ name, sizeMiB })),
  };
}

/**
 * It is the instance that was lost, unless that still exists or `asClone` is given. Then it is a clone, which takes its
 * next boot for its first, and so gets no user data.
 */
export function restoreInstance(cluster: Cluster, restoring: Restoring, context: Context, asClone = false): Decision {
  const { project, backup, contents, disks, instant, name = backup.subject.name } = restoring;
  const { request, origin, defaultCpu } = contents;
  const root = disks.find((disk) => disk.name === ROOT_DISK);
  if (!request || !origin || !root) return refuse('conflict', 'the backup does not describe an instance');
  const isClone = asClone || stillExists(cluster, origin.identity);
  const own = specOf(cluster, restoring, request, root);
  const spec = isClone ? { ...specOfClone(own, []), disks: own.disks } : own;
  const wired = (request.nics ?? []).map((nic): Partial<Nic> =>
    cluster.networks.named(nic.network ?? '').length > 0 ? nic : { mac: nic.mac },
  );
  const nics = wired.map((nic) => (isClone ? { network: nic.network } : whereFree(cluster, nic)));
  const reason: Reason | null = isClone
    ? { code: 'new-identity', isClone, hadUserData: request.userData !== undefined }
    : whatIsTaken(wired, nics);
  const { identity, hardware } = origin;
  const beginning = { reason, identity: isClone ? null : identity, hardware, defaultCpu };
  const kept = { project, request: { name, nics, userData: isClone ? undefined : request.userData } };
  const admitted =
    withAdvice(checkNames(cluster, project, [name]), restoring) ??
    admit(cluster, kept, spec, { ...beginning, goal: instant ? 'running' : 'stopped' }, context);
  return admitted.ok ? withDisks(cluster, { ...restoring, name }, admitted, context) : admitted;
}

function withDisks(
  cluster: Cluster,
  restoring: Restoring & Readonly<{ name: string }>,
  { facts, subjects }: Extract<Decision, { ok: true }>,
  { newId }: Context,
): Decision {
  const { project, backup, disks, name, instant, host: required } = restoring;
  const id = idOf(subjects[0] ?? '');
  const names = new VolumeEdits(cluster, []);
  const volumes = disks.map((disk) =>
    draftOf(cluster, restoring, disk, {
      ...{ id: newId(), name: names.nameFor(project, name, disk.name), disk: `${id}-${disk.name}` },
      ...{ instance: id, shortName: disk.name, keep: disk.keep, hasTpmState: bringsTpmState(restoring, disk.name) },
      behind: instant ? { backup: backup.id, disk: disk.name } : null,
    }),
  );
  const made = [...facts, ...volumes.map(volumeCreated)];
  if (instant) return checkInstant(cluster, volumes) ?? accept(made, subjects);
  const [instance] = facts.flatMap((fact) => (fact.type === 'instance.created' ? instanceMadeBy(fact) : []));
  const host = hostToFill(cluster, { volumes, instance, required });
  if (isRefused(host)) return host;
  const details = { ...workOfRestore(restoring), isNew: true } as const;
  const job = { id: newId(), kind: 'restore', host, volumes, instance, details } as const;
  return accept([...made, ...beginJob(cluster, job)], subjects);
}

function checkWishes({ name, inPlace, instant, host, purge }: RestoreWishes, isVolume: boolean): Refused | null {
  if (inPlace && name !== undefined) return refuse('invalid', 'cannot go with a restore in place', 'name');
  if (purge && !inPlace) return refuse('invalid', 'is for a restore in place', 'purge');
  if (instant && isVolume) return refuse('invalid', 'is for a whole instance', 'instant');
  return instant && host !== undefined ? refuse('invalid', 'cannot go with an instant restore', 'host') : null;
}

/** Answers with the instance or the volume. */
export function restoreBackup(cluster: Cluster, command: RestoreBackup, context: Context): Decision {
  const backup = usableBackup(cluster, command);
  if (isRefused(backup)) return backup;
  const disks = command.contents.disks.filter(({ name }) => (command.disk ?? name) === name);
  const isVolume = backup.kind === 'volume' || command.disk !== undefined;
  const refusal = checkDisk(backup, command.disk) ?? checkWishes(command, isVolume);
  if (refusal) return refusal;
  // Its guest would wait for the lost data for ever, in a job that cannot be cancelled and that holds up the repair.
  if (command.instant && backup.state === 'damaged')
    return refuse('conflict', 'cannot go with a damaged backup. Try a plain restore, or one disk', 'instant');
  const pool = command.pool === undefined ? undefined : findPool(cluster, command.pool, 'pool');
  if (pool && isRefused(pool)) return pool;
  const [first] = disks;
  if (!first) return refuse('conflict', 'the backup has no such disk in its store');
  const restoring = { ...command, backup, disks, pool: pool?.name };
  if (command.inPlace) return restoreInPlace(cluster, restoring, context);
  return isVolume ? restoreVolume(cluster, restoring, first, context) : restoreInstance(cluster, restoring, context);
}
