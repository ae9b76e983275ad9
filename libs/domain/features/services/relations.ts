import { isRefused, refuse, type Refused, theOne } from '../../basics/refusal';
import { acceptOne, type Cluster, type Context, decidersAbout, type Decision } from '../../cluster';
import type { Charm } from '../../entities/charm/charm';
import { type Relation, type RelationFact, relationFact, type RelationSpec } from '../../entities/relation/relation';
import type { ServiceState } from '../../entities/service/service';
import { serviceOf, unlessRemoving } from './find';
import { type AddRelation, matchEndpoints, relationBetween } from './match-endpoints';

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

export function addRelation(cluster: Cluster, command: AddRelation, { newId }: Context): Decision {
  const spec = matchEndpoints(cluster, command);
  if (isRefused(spec)) return spec;
  const [rival] = cluster.relations.named(spec.name, spec.project);
  if (rival?.isEnding) return refuse('conflict', `the relation "${spec.name}" is still being removed`);
  if (rival) return refuse('conflict', `the relation "${spec.name}" already exists`);
  const fact = created(newId(), spec);
  return spec.ends.map((end) => unlessRemoving(serviceOf(cluster, end))).find(Boolean) ?? acceptOne(fact);
}

const aboutRelation = decidersAbout('relation', findRelation);

export const removeRelation = aboutRelation((relation) => {
  if (relation.isEnding) return [];
  if (relation.ends.length > 1) return [relationFact('relation.removing', relation)];
  return refuse('conflict', `"${relation.name}" is between peers, and lasts as long as their service`);
});

/** Those of the charm's that the service does not have yet. */
export const peerRelations = (
  cluster: Cluster,
  service: ServiceState,
  charm: Charm,
  context: Context,
): RelationFact[] =>
  charm.endpoints
    .filter(({ role }) => role === 'peer')
    .map((endpoint) => relationBetween(service.project, [{ service, endpoint }]))
    .filter(({ name, project }) => cluster.relations.named(name, project).length === 0)
    .map((spec) => created(context.newId(), spec));
