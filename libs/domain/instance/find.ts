import type { Cluster } from '../cluster';
import { type Context, type Decision, isRefused, refuse, type Refused, theOne } from '../decision';
import type { ClusterFact } from '../events';
import { instanceStream } from './events';
import type { Instance } from './instance';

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

export type Rule<Options = unknown> = (
  instance: Instance,
  options: Options,
  cluster: Cluster,
  context: Context,
) => ClusterFact[] | Refused;

/** Makes a decider of a rule about one instance, which it finds and answers with. */
export const aboutInstance =
  <Options>(rule: Rule<Options>) =>
  (cluster: Cluster, command: InstanceRef & Options, context: Context): Decision => {
    const instance = findInstance(cluster, command);
    if (isRefused(instance)) return instance;
    const facts = rule(instance, command, cluster, context);
    return isRefused(facts) ? facts : { ok: true, facts, subjects: [instanceStream(instance)] };
  };
