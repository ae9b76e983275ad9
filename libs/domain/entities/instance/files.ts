// Which files an instance has, and where.
import { ROOT_DISK } from '../../values/instance-spec';
import type { HostFile, Instance, Run } from './instance';

export type Disk = Readonly<{
  id: string;
  name: string;
  sizeMiB: number | null;
  digest: string | null;
  exists: boolean;
}>;

export type DiskOwner = Pick<Instance, 'id' | 'spec' | 'volume' | 'madeDisks' | 'inherited'>;

/** What the ids of its extra disks start with. Inherited ones keep theirs until a migration copies them. */
export const extraVolumeOf = ({ id, volume, inherited }: DiskOwner): string =>
  volume === null || volume === id ? (inherited?.volume ?? id) : volume;

/** The root disk, then the others. */
export function disksOf(owner: DiskOwner): Disk[] {
  const { spec, madeDisks, inherited } = owner;
  const extraVolume = extraVolumeOf(owner);
  const inheritedDisks = inherited?.volume === extraVolume ? inherited.disks : [];
  const root = { name: ROOT_DISK, sizeMiB: spec.diskMiB, digest: spec.imageDigest };
  return [root, ...spec.disks].map(({ name, sizeMiB, digest = null }, index) => ({
    id: index === 0 ? rootDiskOf(owner) : `${extraVolume}-${name}`,
    name,
    sizeMiB,
    digest,
    exists: index < madeDisks || inheritedDisks.includes(name),
  }));
}

export const rootDiskOf = ({ id, volume }: DiskOwner): string => `${volume ?? id}-${ROOT_DISK}`;

/** No disk's name has an underscore, so none can have this id. */
export const memoryIdOf = ({ id }: Run): string => `${id}_memory`;

export const totalMiB = (disks: readonly Disk[]): number => disks.reduce((sum, { sizeMiB }) => sum + (sizeMiB ?? 0), 0);

export const diskFilesOf = (instance: DiskOwner & Pick<Instance, 'visited'>): HostFile[] =>
  disksOf(instance).flatMap(({ id }) => instance.visited.map((host) => ({ host, id })));

/** What a migration's target makes for itself. */
export function copiedFilesOf(instance: Instance): HostFile[] {
  const { migration } = instance;
  if (!migration?.copyTo || migration.phase === 'queued') return [];
  const { id: volume, host } = migration.target;
  return disksOf({ ...instance, volume }).map(({ id }) => ({ host, id }));
}

/** Every file that some host may have for the instance. */
export function filesOf(instance: Instance): HostFile[] {
  const { state, run, memory, remnants } = instance;
  if (state === 'destroyed') return [];
  return [
    ...diskFilesOf(instance),
    ...copiedFilesOf(instance),
    ...remnants.flatMap(({ files }) => files),
    ...(memory ? [memory] : []),
    ...(run?.saveAttempt === undefined ? [] : [{ host: run.host, id: memoryIdOf(run) }]),
  ];
}
