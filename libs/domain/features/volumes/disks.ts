// An instance's request names its disks, and each of those is a volume.
import type { ExtraDisk, InstanceSpec } from '#libs/instance-fields';
import { refuse, type Refused } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import { Cluster } from '../../cluster';
import type { Host } from '../../entities/host/host';
import type { DiskSizes, Instance } from '../../entities/instance/instance';
import { filesOfCopy, type Volume, type VolumeDraft } from '../../entities/volume/volume';
import { hasNominalRoot, ROOT_DISK } from '../../values/instance-spec';
import { type HostFile, isBuiltInPool } from '../../values/stored-file';

export type WantedDisk = Readonly<{
  name: string;
  sizeMiB: number | null;
  image: string | null;
  digest: string | null;
}>;

/** The root disk, then the others. */
export function wantedDisksOf(spec: InstanceSpec): WantedDisk[] {
  const { diskMiB, image, imageDigest, disks } = spec;
  const extras = disks.map(({ name, sizeMiB, image = null, digest = null }) => ({ name, sizeMiB, image, digest }));
  if (hasNominalRoot(spec)) return extras;
  return [{ name: ROOT_DISK, sizeMiB: diskMiB, image, digest: imageDigest }, ...extras];
}

/** A volume, as its instance has it. */
export type Disk = Volume & Readonly<{ shortName: string }>;

type Owner = Pick<Instance, 'id' | 'spec'>;

const NO_DISKS: readonly Disk[] = [];

const isDisk = (volume: Volume | undefined): volume is Disk => typeof volume?.shortName === 'string';

/** In the order of its request. */
export function disksOf({ volumes }: Cluster, { id, spec }: Owner): readonly Disk[] {
  if (!volumes.hasAnyOf(id)) return NO_DISKS;
  const own = volumes.of(id);
  const names = [ROOT_DISK, ...spec.disks.map(({ name }) => name)];
  return names.map((name) => own.find(({ shortName }) => shortName === name)).filter(isDisk);
}

export const rootDiskOf = (cluster: Cluster, owner: Owner): Disk | undefined =>
  disksOf(cluster, owner).find(({ shortName }) => shortName === ROOT_DISK);

/** The one host that has its data, if some of that is in a pool that is not shared. */
export function diskHostOf(cluster: Cluster, instance: Owner & Pick<Instance, 'home' | 'memory'>): string | null {
  const { spec, home, memory } = instance;
  const local = disksOf(cluster, instance).find(({ made, host }) => made && host !== null);
  if (local) return local.host;
  // A simulated instance is tied to its host as a real one would be.
  if (hasNominalRoot(spec)) return cluster.pools.isShared(spec.storage) ? null : home;
  return memory && keepsFilesToItself(cluster, memory.host, spec.storage) ? memory.host : null;
}

/** Ceph holds only disks. The files beside them are in the shared folder, or else in the host's own. */
export const keepsFilesToItself = ({ pools, hosts }: Cluster, host: string, pool: string): boolean =>
  pools.termsOf(pool)?.kind === 'rbd' && !hosts.named(host)[0]?.profile?.features.includes('shared-storage');

export const isAllShared = (cluster: Cluster, owner: Instance): boolean =>
  [
    owner.spec.storage,
    owner.migration?.copyTo ?? owner.spec.storage,
    ...disksOf(cluster, owner).flatMap(({ pool, movingTo }) => [pool, movingTo?.pool ?? pool]),
  ].every((pool) => cluster.pools.isShared(pool));

/** No host has been asked to make anything for it. */
export const isNeverPlaced = (cluster: Cluster, instance: Instance): boolean =>
  instance.home === null &&
  instance.run === null &&
  instance.failedOn.length === 0 &&
  disksOf(cluster, instance).every(({ visited, keep }) => keep || visited.length === 0);

/** The feature of an agent that knows pools, layers and the jobs that have come with them. */
export const VOLUMES_FEATURE = 'volumes';

/** The features of an agent that exports disks to a backup-worker, and that runs a guest on disks which are `behind`. */
export const BACKUPS_FEATURE = 'backups';
export const INSTANT_RESTORE_FEATURE = 'instant-restore';

/** An instant restore has yet to fill some of its disks. */
export const isBehind = ({ volumes }: Cluster, { id }: Pick<Instance, 'id'>): boolean =>
  volumes.hasAnyOf(id) && volumes.of(id).some(({ behind }) => behind);

export const knowsVolumes = ({ profile }: Pick<Host, 'profile'>): boolean =>
  !!profile?.features.includes(VOLUMES_FEATURE);

/** Whether an agent of 0.1.0 could open it. */
export const isPlain = ({ layered, pool, formerly }: VolumeDraft): boolean =>
  !layered && isBuiltInPool(pool) && formerly.length === 0;

/** A host has been told to open it, and makes it if need be. */
export function openedOn({ pools }: Cluster, volume: VolumeDraft, host: string): Partial<VolumeDraft> {
  const { pool, made, visited, sizeMiB } = volume;
  return {
    visited: visited.includes(host) ? visited : visited.concat(host),
    reserved: true,
    leastMiB: sizeMiB ?? 0,
    host: pools.isShared(pool) ? null : made ? volume.host : host,
  };
}

/** A host has had it open, and so has made it, renamed it, and kept out the clients of fenced runs. */
export const OPENED: Partial<VolumeDraft> = { made: true, formerly: [], barred: [] };

/** The request once it has these sizes, by the names of its disks. */
export function withSizes({ diskMiB, disks }: InstanceSpec, sizes: ReadonlyMap<string | null, number>): DiskSizes {
  return {
    diskMiB: sizes.get(ROOT_DISK) ?? diskMiB,
    disks: disks.map((disk) => ({ ...disk, sizeMiB: sizes.get(disk.name) ?? disk.sizeMiB })),
  };
}

export const asExtraDisk = ({ sizeMiB, image, digest }: VolumeDraft, name: string): ExtraDisk => ({
  name,
  sizeMiB: sizeMiB ?? 1,
  ...(image !== null && { image }),
  ...(digest !== null && { digest }),
});

/** What a migration's target makes for itself. */
export function copiedFilesOf(cluster: Cluster, instance: Instance): HostFile[] {
  const { migration } = instance;
  if (!migration || migration.phase === 'queued') return [];
  return disksOf(cluster, instance).flatMap((volume) => filesOfCopy(volume, migration.target.host));
}

/** A volume leaves no snapshot behind, and takes none away. */
export function checkLeavable({ spec, snapshots }: Instance, volume: VolumeDraft): Refused | null {
  const names = snapshots
    .filter(({ tag }) => volume.snapshots.some((each) => each.tag === tag))
    .map(({ name }) => name);
  return names.length === 0
    ? null
    : refuse('conflict', `${volume.name} is in snapshots of ${spec.name}. Delete those first: ${listNames(names)}`);
}
