import assert from 'node:assert';
import type { Cluster } from '../cluster';
import { accept, type Context, type Decision, isRefused, refuse, type Refused, theOne } from '../decision';
import type { ClusterFact } from '../events';
import { type Service, serviceStream } from './service';

export type ServiceRef = Readonly<{ project: string; service: string }>;

export const findService = (cluster: Cluster, { project, service }: ServiceRef, field?: string): Service | Refused =>
  theOne(cluster.services.matching(service, project), 'service', service, field);

/** A service outlasts its units and its relations. */
export function serviceOf({ services }: Cluster, { service: id }: Readonly<{ service: string }>): Service {
  const service = services.get(id);
  assert(service, `the service ${id} is gone`);
  return service;
}

export const unlessRemoving = ({ name, goal }: Service): Refused | null =>
  goal === 'kept' ? null : refuse('wrong-state', `${name} is being removed`);

/** Makes a decider of a rule about one service, which it finds and answers with. */
export const aboutService =
  <Options>(
    rule: (service: Service, options: Options, cluster: Cluster, context: Context) => ClusterFact[] | Refused,
  ) =>
  (cluster: Cluster, command: ServiceRef & Options, context: Context): Decision => {
    const service = findService(cluster, command);
    if (isRefused(service)) return service;
    const facts = rule(service, command, cluster, context);
    return isRefused(facts) ? facts : accept(facts, [serviceStream(service)]);
  };
