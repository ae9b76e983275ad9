import { Cluster } from '../../cluster';
import type { InstanceDraft } from '../../entities/instance/events';
import { BLANK_VOLUME, type VolumeDraft } from '../../entities/volume/volume';
import type { WantedDisk } from './disks';

type NewVolume = Pick<VolumeDraft, 'id' | 'name' | 'project' | 'pool' | 'sizeMiB'> & Partial<VolumeDraft>;

/** A disk cannot be smaller than what it starts from. An imported one has no image to tell that by. */
export function leastMiBOf({ images }: Cluster, { digest, sizeMiB }: Pick<VolumeDraft, 'digest' | 'sizeMiB'>): number {
  if (digest === null) return 0;
  return [...images.values()].find((image) => image.digest === digest)?.virtualMiB ?? sizeMiB ?? 0;
}

/** No host makes it until something needs it. */
export function newVolume(cluster: Cluster, volume: NewVolume): VolumeDraft {
  const namespace = cluster.projects.named(volume.project)[0]?.id ?? volume.project;
  const draft = { ...BLANK_VOLUME, disk: volume.id, namespace, ...volume };
  return volume.leastMiB === undefined ? { ...draft, leastMiB: leastMiBOf(cluster, draft) } : draft;
}

/** A new disk of an instance. Its file is named for the instance, which helps whoever looks into a pool. */
export function newDisk(
  cluster: Cluster,
  owner: InstanceDraft,
  wanted: WantedDisk,
  id: string,
  name: string,
): VolumeDraft {
  const { sizeMiB, image, digest } = wanted;
  // A disk that is added later may have the name of one that was removed.
  const disk = `${cluster.instances.get(owner.id) ? id : owner.id}-${wanted.name}`;
  const { project, spec } = owner;
  return newVolume(cluster, {
    id,
    name,
    project,
    pool: spec.storage,
    sizeMiB,
    image,
    digest,
    disk,
    instance: owner.id,
    shortName: wanted.name,
  });
}
