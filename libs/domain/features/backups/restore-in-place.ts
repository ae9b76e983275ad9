// The volumes stay, and get new disks. Those take the place of the old ones only once they are whole, unless the restore
// is instant.
import { streamOf } from '../../basics/entity';
import { isRefused, refuse, type Refused, refuseFor } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import { accept, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { withDetails } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { volumeChanged, type VolumeDraft } from '../../entities/volume/volume';
import { cloudInitIdOf } from '../../values/identity';
import { ROOT_DISK } from '../../values/instance-spec';
import { checkSpec } from '../instances/create';
import { busyDisks, wrongState } from '../instances/find';
import { isStartable } from '../instances/power';
import { beginJob } from '../jobs/begin';
import { locationOf } from '../migration/move-disks';
import { queued } from '../runs/without-run';
import { QuotaBudget } from '../tenancy/quota';
import { disksOf } from '../volumes/disks';
import { busyVolume, unlessProtected } from '../volumes/find';
import { instanceWithout, type Replaced, standingAlone, trashReplaced } from '../volumes/replace';
import { bringsTpmState, checkInstant, hostToFill, type Restoring, workOfRestore } from './restore-target';

type Target = Readonly<{ instance: Instance | undefined; replaced: readonly Replaced[] }>;

const isGone = ({ backup }: Restoring): Refused =>
  refuse('conflict', `${backup.subject.name} no longer exists. Restore it as a new ${backup.kind}`, 'inPlace');

/** An instance that came back from the trash or from another backup has a new id, and the same identity. */
function targetOf(cluster: Cluster, restoring: Restoring): Target | Refused {
  const { project, backup, contents, disks, pool } = restoring;
  if (backup.kind === 'volume') {
    const volume = cluster.volumes.get(backup.subject.id);
    if (volume?.trash !== null || volume.project !== project) return isGone(restoring);
    const replaced = disks.map(({ sizeMiB }) => ({ volume, sizeMiB, pool: pool ?? volume.pool }));
    return { instance: cluster.instances.get(volume.instance ?? ''), replaced };
  }
  const instance = [...cluster.instances.values()].find(
    (each) => each.project === project && cloudInitIdOf(each) === contents.origin?.identity.cloudInitId,
  );
  const { name: had } = backup.subject;
  if (!instance && cluster.instances.named(had, project).length > 0)
    return refuse('conflict', `the backup is of another ${had} than this one. Restore it under a new name`, 'inPlace');
  if (!instance) return isGone(restoring);
  const replaced: Replaced[] = [];
  for (const { name, sizeMiB } of disks) {
    const volume = disksOf(cluster, instance).find(({ shortName }) => shortName === name);
    const remedy = 'Restore its disks one by one, or restore it as a new instance';
    if (!volume) return refuse('conflict', `${instance.spec.name} no longer has the disk ${name}. ${remedy}`);
    replaced.push({ volume, sizeMiB, pool: pool ?? volume.pool });
  }
  return { instance, replaced };
}

function checkOwner(cluster: Cluster, instance: Instance, { contents, disks, pool }: Restoring): Refused | null {
  const { spec, memory } = instance;
  if (spec.protected) return refuseFor('conflict', { code: 'protected', instance: spec.name, action: 'overwrite' });
  if (!isStartable(instance) || memory) return wrongState(instance, 'be restored in place', 'stopped');
  const { firmware = spec.firmware, diskBus = spec.diskBus } = contents.request ?? {};
  const hasRoot = disks.some(({ name }) => name === ROOT_DISK);
  if (hasRoot && firmware !== spec.firmware)
    return refuse('conflict', `the backup boots with ${firmware}, and ${spec.name} now has ${spec.firmware}`);
  if (hasRoot && diskBus !== spec.diskBus) {
    const advice = `Run \`drover instance set ${spec.name} --disk-bus ${diskBus}\` first`;
    return refuse('conflict', `the backup boots from ${diskBus}, and ${spec.name} now has ${spec.diskBus}. ${advice}`);
  }
  return (
    (pool === undefined ? null : checkSpec(cluster, { ha: spec.ha, storage: pool })) ?? busyDisks(cluster, instance)
  );
}

function check(cluster: Cluster, { instance, replaced }: Target, restoring: Restoring): Refused | null {
  const moreMiB = replaced.reduce((sum, { volume, sizeMiB }) => sum + sizeMiB - (volume.sizeMiB ?? 0), 0);
  return (
    (instance && checkOwner(cluster, instance, restoring)) ??
    replaced.map(({ volume }) => unlessProtected(volume, 'overwrite') ?? busyVolume(cluster, volume)).find(Boolean) ??
    new QuotaBudget(cluster, restoring.project).takeDisk(moreMiB)
  );
}

const UNMADE: Partial<VolumeDraft> = { made: false, visited: [], host: null, reserved: false };

function swapAtOnce(
  cluster: Cluster,
  instance: Instance,
  replaced: readonly Replaced[],
  restoring: Restoring,
  { newId }: Context,
): ClusterFact[] {
  const { backup, purge } = restoring;
  const id = newId();
  const volumes = replaced.map(({ volume }) => volume);
  const { spec, snapshots } = instanceWithout(cluster, instance, replaced);
  return [
    ...(purge ? [] : trashReplaced(cluster, id, instance, volumes, newId)),
    ...replaced.map(({ volume, sizeMiB, pool }) => {
      const disk = volume.shortName ?? ROOT_DISK;
      const own = { disk: `${id}-${disk}`, pool, behind: { backup: backup.id, disk } };
      const hasTpmState = bringsTpmState(restoring, disk);
      return volumeChanged(volume, { ...UNMADE, ...standingAlone(sizeMiB), ...own, hasTpmState });
    }),
    withDetails(queued(instance, { failedOn: [], crashes: 0, snapshots }), { spec }),
  ];
}

/** The host that has its other disks, if there is one, must take the new ones too. */
function hostFor(cluster: Cluster, { instance, replaced }: Target, { host: named }: Restoring): Host | Refused {
  const others = (instance ? disksOf(cluster, instance) : []).filter(
    (disk) => disk.made && disk.host !== null && !replaced.some(({ volume }) => volume === disk),
  );
  const tie = others[0]?.host ?? undefined;
  if (tie !== undefined && cluster.hosts.named(tie).length === 0) {
    const names = listNames(others.map(({ name }) => name));
    const remedy = 'Restore every disk, and first remove any that the backup lacks';
    return refuse('conflict', `it also has ${names}, which this leaves on a host that was removed. ${remedy}`);
  }
  if (tie !== undefined && (named ?? tie) !== tie) return refuse('conflict', `its other disks are on ${tie}`, 'host');
  return hostToFill(cluster, {
    volumes: replaced.map(({ volume, sizeMiB, pool }) => ({ ...volume, ...UNMADE, sizeMiB, pool })),
    instance: instance && {
      ...instance,
      spec: { ...instance.spec, ...instanceWithout(cluster, instance, replaced).spec },
    },
    required: tie ?? named,
    preferred: replaced.find(({ volume }) => volume.host)?.volume.host,
  });
}

export function restoreInPlace(cluster: Cluster, restoring: Restoring, context: Context): Decision {
  const target = targetOf(cluster, restoring);
  if (isRefused(target)) return target;
  const refusal = check(cluster, target, restoring);
  if (refusal) return refusal;
  const { instance, replaced } = target;
  const volumes = replaced.map(({ volume }) => volume);
  const about = restoring.backup.kind === 'volume' ? volumes[0] : undefined;
  const subjects = [about ? streamOf('volume', about.id) : streamOf('instance', instance?.id ?? '')];
  if (restoring.instant && instance)
    return (
      checkInstant(cluster, replaced) ?? accept(swapAtOnce(cluster, instance, replaced, restoring, context), subjects)
    );

  const host = hostFor(cluster, target, restoring);
  if (isRefused(host)) return host;
  const id = context.newId();
  const movingTo = replaced.map((each) => locationOf(cluster, each, id, host.name));
  const details = {
    ...workOfRestore(restoring),
    ...(restoring.purge && ({ skipsTrash: true } as const)),
    ...(instance && bringsTpmState(restoring, restoring.disks[0]?.name) && ({ bringsTpmState: true } as const)),
  };
  return accept(
    beginJob(cluster, { id, kind: 'restore', host, volumes, instance, about, movingTo, details }),
    subjects,
  );
}
