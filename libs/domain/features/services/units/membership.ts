// A unit's coming into a relation, its settings there, and its leaving.
import { isSame } from '../../../basics/differences';
import type { Cluster, ClusterFact } from '../../../cluster';
import {
  type DatedEntry,
  type Entry,
  type Relation,
  relationFact,
  type RelationSettings,
} from '../../../entities/relation/relation';
import { isAmong } from '../../../entities/unit/seen-units';
import { unitFact, type UnitState } from '../../../entities/unit/unit';
import { serviceOf } from '../find';
import { containerOf } from './far-side';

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

export const entryFacts = (cluster: Cluster, unit: UnitState): ClusterFact[] =>
  cluster.relations
    .of(unit.service)
    .filter((relation) => !relation.isEnding && !unit.sightings[relation.id] && belongsIn(cluster, unit, relation))
    .flatMap((relation) => {
      const { service } = unit;
      const entry = { service, container: containerOf(unit), since: cluster.position, version: 0, hasLeft: false };
      const settings = { [PRIVATE_ADDRESS]: unit.privateAddress ?? '' };
      return [
        { ...relationFact('relation.entered', relation, { entry }, unit.name), private: { settings } },
        unitFact('unit.related', unit, { saw: { relation: relation.id, isIn: true } }),
      ];
    });

export const settingsIn = ({ secrets }: Relation, unit: string): RelationSettings => secrets.settings[unit] ?? {};

const stored = ({ changedAt, ...entry }: DatedEntry): Entry => entry;

/** The other side is woken only if something has changed. */
export function publishSettings(relation: Relation, { name }: UnitState, settings: RelationSettings): ClusterFact[] {
  const entry = relation.entries[name];
  if (!entry || entry.hasLeft || isSame(settings, settingsIn(relation, name))) return [];
  const status = { entry: { ...stored(entry), version: entry.version + 1 } };
  return [{ ...relationFact('relation.changed', relation, status, name), private: { settings } }];
}

export function leaveRelation(cluster: Cluster, relationId: string, { name }: UnitState): ClusterFact[] {
  const relation = cluster.relations.get(relationId);
  const entry = relation?.entries[name];
  if (!relation || !entry || entry.hasLeft) return [];
  const status = { entry: { ...stored(entry), hasLeft: true }, forgotten: unseenIn(cluster, relation) };
  return [relationFact('relation.left', relation, status, name)];
}

/** Keeps a lasting relation from growing with every unit that it ever had. */
function unseenIn(cluster: Cluster, { id, isEnding, entries, ends }: Relation): string[] {
  const gone = isEnding ? [] : Object.keys(entries).filter((name) => entries[name]?.hasLeft);
  if (gone.length === 0) return [];
  const units = ends.flatMap(({ service }) => cluster.units.of(service));
  return gone.filter((name) => !units.some((unit) => knowsOf(unit, id, name)));
}

/** It has seen that unit join, or has a hook about it under way or in error. */
function knowsOf({ sightings, summaries, hook, failure, retry }: UnitState, relation: string, name: string): boolean {
  const summary = summaries[relation];
  if (summary && (isAmong(summary, summary.members, name) || isAmong(summary, hook?.series ?? [], name))) return true;
  const dueHooks = [hook?.duty, failure?.duty, retry];
  return !!sightings[relation]?.[name] || dueHooks.some((due) => due && 'remote' in due && due.remote === name);
}
