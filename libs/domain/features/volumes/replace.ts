// A restore in place gives volumes new disks, which stand alone. The old ones go to the trash with their snapshots.
import type { InstanceSpec } from '#libs/instance-fields';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import type { Instance } from '../../entities/instance/instance';
import { type Volume, volumeCreated, type VolumeDraft } from '../../entities/volume/volume';
import { ROOT_DISK } from '../../values/instance-spec';
import { discardedInto, isWorthKeeping, trashAdded } from './discard';
import { disksOf } from './disks';

/** `sizeMiB` and `pool` are those of its new disk. */
export type Replaced = Readonly<{ volume: Volume; sizeMiB: number; pool: string }>;

/** Of a volume whose data comes from a backup. */
export const standingAlone = (sizeMiB: number): Partial<VolumeDraft> => ({
  ...{ sizeMiB, leastMiB: sizeMiB, image: null, digest: null },
  ...{ snapshots: [], formerly: [], barred: [], layered: true, hasTpmState: false },
});

/** What is left of its request and of its snapshots without the old disks. A pin to a removed host goes with those. */
export function instanceWithout(
  cluster: Cluster,
  instance: Instance,
  replaced: readonly Replaced[],
): Readonly<{ spec: Partial<InstanceSpec> }> & Pick<Instance, 'snapshots'> {
  const sizes = new Map(replaced.map(({ volume, sizeMiB }) => [volume.shortName, sizeMiB]));
  const disks = instance.spec.disks.map((disk) => {
    const sizeMiB = sizes.get(disk.name);
    return sizeMiB === undefined ? disk : { name: disk.name, sizeMiB };
  });
  const boot = replaced.find(({ volume }) => volume.shortName === ROOT_DISK);
  const root = boot && {
    ...{ diskMiB: boot.sizeMiB, storage: boot.pool, image: null, imageDigest: null },
    ...{ variablesDigest: null, tpmDigest: null },
    host: cluster.hosts.named(instance.spec.host ?? '')[0]?.name ?? null,
  };
  const others = disksOf(cluster, instance).filter(({ shortName }) => !sizes.has(shortName));
  const tags = others.flatMap(({ snapshots }) => snapshots.map(({ tag }) => tag));
  return { spec: { disks, ...root }, snapshots: instance.snapshots.filter(({ tag }) => tags.includes(tag)) };
}

/** With a root disk they make one entry, which has this id and comes back as an instance. Otherwise each makes its own. */
export function trashReplaced(
  cluster: Cluster,
  id: string,
  instance: Instance | undefined,
  volumes: readonly Volume[],
  newId: Context['newId'],
): ClusterFact[] {
  if (!isWorthKeeping(cluster, volumes)) return [];
  const keptIn = (entry: string, volume: Volume): ClusterFact =>
    volumeCreated({ ...volume, ...discardedInto(entry), id: newId(), keep: false, protected: false });
  const names = volumes.map(({ shortName }) => shortName);
  if (instance && names.includes(ROOT_DISK)) {
    const { project, spec } = instance;
    const kept = { ...instance, spec: { ...spec, disks: spec.disks.filter(({ name }) => names.includes(name)) } };
    const entry = trashAdded(cluster, { id, kind: 'restore', name: spec.name, project }, kept);
    return [entry, ...volumes.map((volume) => keptIn(id, volume))];
  }
  return volumes.flatMap((volume) => {
    const entry = { id: newId(), kind: 'volume', name: volume.name, project: volume.project } as const;
    return [trashAdded(cluster, entry), keptIn(entry.id, volume)];
  });
}
