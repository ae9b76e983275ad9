// What a restore is asked, and where its disks go.
import { chooseNewHost, type Demand, describeMisfits, findDiskMisfit, type Room, whyNoNewHost } from '#libs/placement';
import { isRefused, refuse, type Refused, refuseFor } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import type { StoredBackup } from '../../entities/backup/backup';
import type { Host } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import type { Work } from '../../entities/job/job';
import type { VolumeDraft } from '../../entities/volume/volume';
import { type InstanceRequest, ROOT_DISK } from '../../values/instance-spec';
import { LOCAL_POOL } from '../../values/stored-file';
import { findHost } from '../hosts/find';
import type { Origin } from '../instances/import';
import { isAble } from '../jobs/worker';
import { demandOf, roomOf } from '../placement/demand';
import type { Purging } from '../volumes/discard';
import { BACKUPS_FEATURE } from '../volumes/disks';
import { needsOfPools } from '../volumes/space';

/** `pool` and `keep` are what its volume had. */
export type ListedDisk = Readonly<{ name: string; sizeMiB: number; pool: string; keep: boolean }>;

/** What a backup says of itself. It is read from the store, since the log does not keep it. */
export type BackupContents = Readonly<{
  /** These are null in a backup of a volume. */
  request: InstanceRequest | null;
  origin: Origin | null;
  defaultCpu: string | null;
  disks: readonly ListedDisk[];
  /** It holds the state of a TPM, which comes back with the root disk of an instance. */
  hasTpmState?: boolean;
}>;

export type RestoreWishes = Purging &
  Readonly<{ name?: string; inPlace?: boolean; instant?: boolean; disk?: string; pool?: string; host?: string }>;

/** `disks` are those that are wanted. */
export type Restoring = RestoreWishes &
  Readonly<{ project: string; backup: StoredBackup; contents: BackupContents; disks: readonly ListedDisk[] }>;

/** Whether an instance that gets this disk back gets a TPM's state with it, and must never have that made anew. */
export const bringsTpmState = ({ contents }: Restoring, disk: string | undefined): boolean =>
  contents.hasTpmState === true && disk === ROOT_DISK;

export const workOfRestore = ({ backup, disks }: Restoring): Omit<Work, 'volumes' | 'instances'> => ({
  ...{ stores: [backup.store], backups: [backup.id] },
  filling: disks.map(({ name, sizeMiB }) => ({ name, sizeMiB })),
});

/** QEMU knows which parts of a disk it has copied in only if that is a qcow2 file. */
export function checkInstant({ pools }: Cluster, volumes: readonly Pick<VolumeDraft, 'pool'>[]): Refused | null {
  const { pool } = volumes.find((volume) => pools.termsOf(volume.pool)?.kind !== 'dir') ?? {};
  const remedy = 'Restore it as a new instance to a pool of files, and move its volumes once they are whole';
  return pool === undefined
    ? null
    : refuse('invalid', `cannot fill disks in ${pool}, a Ceph pool. ${remedy}`, 'instant');
}

/** `required` is the one host that would do, and `preferred` the one that has the disks now. */
type Filling = Readonly<{
  volumes: readonly VolumeDraft[];
  instance: Instance | undefined;
  required?: string | undefined;
  preferred?: string | null | undefined;
  /** What the host must be able to do, as its feature and in words. By default it is to restore. */
  feature?: string;
  doing?: string;
}>;

/** The disks go where their instance could start now, or else where it could once there is room. */
function bestOf(cluster: Cluster, rooms: readonly Room[], demand: Demand): Room | Refused {
  const idle = { ...demand, cores: 0, memoryMiB: 0, ports: [], apartKey: null };
  const countOn = ({ name }: Room): number => {
    const { instances, parked, jobs } = cluster.instances.on(name);
    return instances.size + parked.size + jobs.size;
  };
  const room = chooseNewHost(rooms, demand, countOn) ?? chooseNewHost(rooms, idle, countOn);
  return room ?? refuseFor('no-room', whyNoNewHost(rooms, idle));
}

/** The host that is to make these volumes' disks, which do not exist yet. */
export function hostToFill(cluster: Cluster, filling: Filling): Host | Refused {
  const { volumes, instance, required, preferred, feature = BACKUPS_FEATURE, doing = 'restore disks' } = filling;
  const named = required === undefined ? undefined : findHost(cluster, required, 'host');
  if (named && isRefused(named)) return named;
  const need = { project: volumes[0]?.project ?? '', name: '', volumes, instance, feature };
  const able = (named ? [named] : [...cluster.hosts.values()]).filter((host) => isAble(cluster, host, need));
  const disks = needsOfPools(volumes);
  const rooms = able.map((host) => roomOf(cluster, host));
  const fitting = rooms.filter((room) => !findDiskMisfit(room, disks));
  const [any] = fitting;
  if (!any) {
    const misfits = rooms.slice(0, 1).flatMap((room) => findDiskMisfit(room, disks) ?? []);
    if (misfits.length > 0) return refuse('no-room', `${rooms[0]?.name ?? ''}: ${describeMisfits(misfits)}`);
    const pools = disks.map(({ storage }) => storage).join(' and ');
    const who = named ? `${named.name} is not` : 'no host is';
    const remedy = disks.every(({ storage }) => storage === LOCAL_POOL) ? '' : '. If a pool is lost, name another';
    return refuse('conflict', `${who} up and able to ${doing} to ${pools}${remedy}`);
  }
  const isTied = !named && instance && volumes.some(({ pool }) => !cluster.pools.isShared(pool));
  const room =
    fitting.find(({ name }) => name === preferred) ??
    (isTied
      ? bestOf(cluster, fitting, { ...demandOf(cluster, instance, volumes), disks, disksOn: null })
      : (fitting.find(({ cordoned }) => !cordoned) ?? any));
  return isRefused(room) ? room : findHost(cluster, room.name);
}
