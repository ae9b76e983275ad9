import { charmOf } from '../charm/manage';
import type { Cluster } from '../cluster';
import { digestsOf } from '../instance/spec';

/** Whether a blob is the image, a disk or a charm of a guest that the host runs, is to receive, or has a job on. */
export function isBlobFor(cluster: Cluster, host: string, digest: string): boolean {
  const { instances, visitors, jobs } = cluster.instances.on(host);
  return [...instances.values(), ...visitors.values(), ...jobs.values()].some(
    ({ id, spec }) =>
      digestsOf(spec).includes(digest) || cluster.units.of(id).some((unit) => charmOf(cluster, unit).digest === digest),
  );
}
