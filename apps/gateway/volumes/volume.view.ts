import { isoTime, VolumeView } from '#libs/contract';
import { appliedSpecOf, Cluster, type Volume } from '#libs/domain';

export function volumeStateOf(
  { jobs }: Cluster,
  { id, removed, trash, movingTo, instance }: Volume,
): VolumeView['state'] {
  if (removed || trash !== null) return 'destroyed';
  const job = jobs.onVolume(id);
  if (job?.kind === 'restore' || job?.kind === 'instant-restore') return 'restoring';
  if (movingTo) return 'moving';
  if (job?.kind === 'attach' || job?.kind === 'detach') return `${job.kind}ing`;
  if (job?.kind === 'import' || job?.work.targets?.includes(id)) return 'creating';
  return instance === null ? 'available' : 'attached';
}

export function volumeView(cluster: Cluster, volume: Volume): VolumeView {
  const { id, name, project, pool, host, sizeMiB, instance, shortName, keep, image } = volume;
  const owner = cluster.instances.get(instance ?? '');
  return {
    id,
    name,
    project,
    pool,
    host,
    sizeMiB,
    instance: owner?.spec.name ?? null,
    shortName: instance === null ? null : shortName,
    bus: owner ? appliedSpecOf(owner).diskBus : null,
    keep,
    protected: volume.protected,
    state: volumeStateOf(cluster, volume),
    job: cluster.jobs.onVolume(id)?.id ?? null,
    image,
    createdAt: isoTime(volume.createdAt),
  };
}
