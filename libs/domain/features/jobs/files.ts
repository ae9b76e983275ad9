import { Cluster } from '../../cluster';
import type { Job } from '../../entities/job/job';
import { filesOfCopy, snapshotMemoryId } from '../../entities/volume/volume';
import { stagingIdOf } from '../../values/import';
import { ROOT_DISK } from '../../values/instance-spec';
import { type HostFile, purgeIdOf } from '../../values/stored-file';
import { volumesOfJob } from './end';

/** What a job under way may have made, and no volume has. It is purged unless the job's end gives it an owner. */
export function filesOfJob(cluster: Cluster, job: Job): HostFile[] {
  const { kind, host, work } = job;
  if (host === null) return [];
  const volumes = volumesOfJob(cluster, job);
  const root = volumes.find(({ shortName }) => shortName === ROOT_DISK);
  const { snapshot, memory, targets } = work;
  const kept =
    kind === 'revert' && targets
      ? volumes.map(({ pool, namespace }, index) => purgeIdOf(pool, targets[index] ?? '', namespace))
      : [];
  const ids = [
    ...kept,
    ...(work.import ? [purgeIdOf(work.import.staging.pool, stagingIdOf(job.id))] : []),
    ...(memory ? [purgeIdOf(memory.to.storage, memory.to.id)] : []),
    ...(kind === 'snapshot' && snapshot?.memory && root
      ? [purgeIdOf(root.pool, snapshotMemoryId(root.disk, snapshot.tag))]
      : []),
  ];
  return [...ids.map((id) => ({ host, id })), ...volumes.flatMap((volume) => filesOfCopy(volume, host))];
}
