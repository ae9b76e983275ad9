import { isRefused, refuse, type Refused, theOne } from '../../basics/refusal';
import type { Cluster } from '../../cluster/cluster';
import { accept, type Context, type Decision } from '../../cluster/decision';
import type { Charm } from '../../entities/charm/charm';
import {
  type Relation,
  type RelationFact,
  relationFact,
  type RelationSpec,
  relationStream,
} from '../../entities/relation/relation';
import type { ServiceState } from '../../entities/service/service';
import { serviceOf, unlessRemoving } from './find';
import { matchEndpoints, relationBetween } from './match-endpoints';

export type AddRelation = Readonly<{ project: string; endpoints: readonly string[] }>;
export type RelationRef = Readonly<{ project: string; relation: string }>;

const created = (id: string, spec: RelationSpec): RelationFact =>
  relationFact('relation.created', { id, ...spec }, { spec });

/** By its id, or by the number that hooks know it by. */
export function findRelation(cluster: Cluster, { project, relation: ref }: RelationRef): Relation | Refused {
  const matches = [...cluster.relations.values()].filter(
    (relation) => relation.project === project && (relation.id === ref || String(relation.serial) === ref),
  );
  return theOne(matches, 'relation', ref);
}

export function addRelation(cluster: Cluster, { project, endpoints }: AddRelation, { newId }: Context): Decision {
  const spec = matchEndpoints(cluster, project, endpoints);
  if (isRefused(spec)) return spec;
  const [rival] = cluster.relations.named(spec.name, project);
  if (rival)
    return refuse(
      'conflict',
      `the relation "${spec.name}" ${rival.isEnding ? 'is still being removed' : 'already exists'}`,
    );
  const fact = created(newId(), spec);
  return spec.ends.map((end) => unlessRemoving(serviceOf(cluster, end))).find(Boolean) ?? accept([fact], [fact.stream]);
}

export function removeRelation(cluster: Cluster, command: RelationRef): Decision {
  const relation = findRelation(cluster, command);
  if (isRefused(relation)) return relation;
  if (relation.isEnding) return accept([], [relationStream(relation)]);
  if (relation.ends.length === 1)
    return refuse('conflict', `"${relation.name}" is between peers, and lasts as long as their service`);
  return accept([relationFact('relation.removing', relation)], [relationStream(relation)]);
}

/** Those of the charm's that the service does not have yet. */
export const peerRelations = (
  cluster: Cluster,
  service: ServiceState,
  charm: Charm,
  { newId }: Context,
): RelationFact[] =>
  charm.endpoints
    .filter(({ role }) => role === 'peer')
    .map((endpoint) => relationBetween(service.project, [{ service, endpoint }]))
    .filter(({ name, project }) => cluster.relations.named(name, project).length === 0)
    .map((spec) => created(newId(), spec));
