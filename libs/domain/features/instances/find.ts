import { refuse, type Refused, theOne } from '../../basics/refusal';
import type { Cluster } from '../../cluster/cluster';
import { type Decider, deciderOf, type EntityRule } from '../../cluster/decision';
import { instanceStream } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';

export type InstanceRef = Readonly<{ project: string; instance: string }>;

export const findInstance = (cluster: Cluster, { project, instance }: InstanceRef): Instance | Refused =>
  theOne(cluster.instances.matching(instance, project), 'instance', instance);

export function wrongState({ spec, state, run }: Instance, action: string, needed: string): Refused {
  const why = state === 'paused' && run?.paused?.reason ? ` (${run.paused.reason})` : '';
  return refuse('wrong-state', `${spec.name} is ${state}${why}; to ${action} it must be ${needed}`);
}

/** One job at a time has an instance's disks. */
export const busyDisks = ({ spec, job }: Instance): Refused | null =>
  job &&
  refuse('conflict', `${job.host} is working on the disks of ${spec.name} (${job.kind}); try again when that is done`);

export type Rule<Options = unknown> = EntityRule<Instance, Options>;

export const aboutInstance = <Options>(rule: Rule<Options>): Decider<InstanceRef & Options> =>
  deciderOf<Instance, InstanceRef & Options>(findInstance, instanceStream, rule);
