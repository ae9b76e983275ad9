import { type Refused, type RefusedFor, refuseFor, theOne } from '../../basics/refusal';
import { type Cluster, decidersAbout, type EntityRule } from '../../cluster';
import type { Instance } from '../../entities/instance/instance';
import { isBehind } from '../volumes/disks';

export type InstanceRef = Readonly<{ project: string; instance: string }>;

export const findInstance = (cluster: Cluster, { project, instance }: InstanceRef): Instance | Refused =>
  theOne(cluster.instances.matching(instance, project), 'instance', instance);

export function wrongState({ spec, state, run }: Instance, action: string, ...needed: string[]): Refused {
  const error = state === 'paused' ? (run?.paused?.reason ?? null) : null;
  return refuseFor('wrong-state', { code: 'wrong-state', instance: spec.name, state, error, action, needed });
}

/** One job at a time has an instance's disks. */
export function busyDisks(cluster: Cluster, instance: Instance): RefusedFor | null {
  const { spec, job } = instance;
  if (job) return refuseFor('conflict', { code: 'disks-busy', host: job.host, instance: spec.name, job: job.kind });
  return isBehind(cluster, instance) ? refuseFor('conflict', { code: 'being-restored', instance: spec.name }) : null;
}

export type Rule<Options = unknown> = EntityRule<Instance, Options>;

export const aboutInstance = decidersAbout('instance', findInstance);
