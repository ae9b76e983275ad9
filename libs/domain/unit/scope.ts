// A unit's coming into a relation, its settings there, and its leaving.
import type { Cluster } from '../cluster';
import { isSame } from '../differences';
import type { ClusterFact } from '../events';
import { type Relation, relationFact, type RelationSettings } from '../relation/relation';
import { serviceOf } from '../service/find';
import { containerOf } from './counterparts';
import { unitFact, type UnitState } from './unit';

export const PRIVATE_ADDRESS = 'private-address';

export const principalOf = (cluster: Cluster, { container, project }: UnitState): UnitState | undefined =>
  container === null ? undefined : cluster.units.named(container, project)[0];

/** A subordinate has no part in its service's container relations with other principals. */
function belongsIn(cluster: Cluster, unit: UnitState, { scope, ends }: Relation): boolean {
  const principal = principalOf(cluster, unit);
  return (
    scope === 'global' ||
    !principal ||
    ends.every((end) => end.service === principal.service || serviceOf(cluster, end).subordinate)
  );
}

export const enterings = (cluster: Cluster, unit: UnitState): ClusterFact[] =>
  cluster.relations
    .of(unit.service)
    .filter((relation) => !relation.isEnding && !unit.sightings[relation.id] && belongsIn(cluster, unit, relation))
    .flatMap((relation) => {
      const entry = {
        service: unit.service,
        container: containerOf(unit),
        since: cluster.position,
        version: 0,
        hasLeft: false,
      };
      const settings = { [PRIVATE_ADDRESS]: unit.privateAddress ?? '' };
      return [
        { ...relationFact('relation.entered', relation, { entry }, unit.name), private: { settings } },
        unitFact('unit.related', unit, { saw: { relation: relation.id, isIn: true } }),
      ];
    });

export const settingsIn = ({ secrets }: Relation, unit: string): RelationSettings => secrets.settings[unit] ?? {};

/** The other side is woken only if something has changed. */
export function publishing(relation: Relation, { name }: UnitState, settings: RelationSettings): ClusterFact[] {
  const entry = relation.entries[name];
  if (!entry || entry.hasLeft || isSame(settings, settingsIn(relation, name))) return [];
  const fact = relationFact('relation.changed', relation, { entry: { ...entry, version: entry.version + 1 } }, name);
  return [{ ...fact, private: { settings } }];
}

export function leaving(cluster: Cluster, relationId: string, { name }: UnitState): ClusterFact[] {
  const relation = cluster.relations.get(relationId);
  const entry = relation?.entries[name];
  if (!relation || !entry || entry.hasLeft) return [];
  return [
    relationFact(
      'relation.left',
      relation,
      { entry: { ...entry, hasLeft: true }, forgotten: unseenIn(cluster, relation) },
      name,
    ),
  ];
}

/** Keeps a lasting relation from growing with every unit that it ever had. */
function unseenIn(cluster: Cluster, { id, isEnding, entries, ends }: Relation): string[] {
  const gone = isEnding ? [] : Object.keys(entries).filter((name) => entries[name]?.hasLeft);
  if (gone.length === 0) return [];
  const units = ends.flatMap(({ service }) => cluster.units.of(service));
  const duties = units.flatMap(({ hook, failure, retry }) => [hook?.duty, failure?.duty, retry]);
  const named = new Set(duties.flatMap((duty) => (duty && 'remote' in duty ? duty.remote : [])));
  return gone.filter((name) => !named.has(name) && units.every(({ sightings }) => !sightings[id]?.[name]));
}
