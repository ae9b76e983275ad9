import type { Cluster } from '../cluster';
import { type Context, type Decision, isRefused, refuse, type Refused, theOne } from '../decision';
import type { ClusterFact } from '../events';
import { instanceStream } from './events';
import type { Instance } from './instance';

export type InstanceRef = Readonly<{ project: string; instance: string }>;

export const findInstance = (cluster: Cluster, { project, instance }: InstanceRef): Instance | Refused =>
  theOne(cluster.instances.matching(instance, project), 'instance', instance);

export const wrongState = ({ spec, state }: Instance, action: string, needed: string): Refused =>
  refuse('wrong-state', `${spec.name} is ${state}; to ${action} it must be ${needed}`);

type Rule<Command> = (instance: Instance, command: Command, cluster: Cluster) => ClusterFact[] | Refused;

/** Makes a decider of a rule about one instance, which it finds and answers with. */
export const aboutInstance =
  <Command extends InstanceRef>(rule: Rule<Command>) =>
  (cluster: Cluster, command: Command, _context: Context): Decision => {
    const instance = findInstance(cluster, command);
    if (isRefused(instance)) return instance;
    const facts = rule(instance, command, cluster);
    return isRefused(facts) ? facts : { ok: true, facts, subjects: [instanceStream(instance)] };
  };
