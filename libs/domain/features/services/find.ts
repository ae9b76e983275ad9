import assert from 'node:assert';
import { refuse, type Refused, theOne } from '../../basics/refusal';
import { type Cluster, decidersAbout } from '../../cluster';
import type { Service } from '../../entities/service/service';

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

export const aboutService = decidersAbout('service', findService);
