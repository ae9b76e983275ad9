import type { Cluster } from '../../cluster';
import { digestsHeldBy } from '../../entities/instance/blobs';
import type { Instance } from '../../entities/instance/instance';
import { charmOf } from '../charms/manage';

/** A host may make up a guest. If it is real, that host has its blobs, and others get what its project could use anyway. */
function isVouchedFor({ images }: Cluster, { claimedBy, project }: Instance, host: string, digest: string): boolean {
  if (claimedBy === undefined) return true;
  const usable = [...images.values()].filter((image) => image.shared || image.project === project);
  return claimedBy !== host && usable.some((image) => image.digest === digest);
}

/** Whether a blob is the image, a disk, a CD or a charm of a guest that the host runs, is to receive, or has a job on. */
export function isBlobFor(cluster: Cluster, host: string, digest: string): boolean {
  const { instances, visitors, jobs } = cluster.instances.on(host);
  const worked = cluster.jobs
    .on(host)
    .filter(({ work }) => work.instances.length === 0 || work.shortName !== undefined);
  if (worked.flatMap(({ work }) => work.volumes).some((id) => cluster.volumes.get(id)?.digest === digest)) return true;
  return [...instances.values(), ...visitors.values(), ...jobs.values()].some(
    (instance) =>
      (digestsHeldBy(instance).includes(digest) && isVouchedFor(cluster, instance, host, digest)) ||
      cluster.units.of(instance.id).some((unit) => charmOf(cluster, unit).digest === digest),
  );
}
