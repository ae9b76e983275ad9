// The units that one should see in a relation. Finding the few that a unit of a large service has must not cost a pass
// over its own side, so a relation's entries are sorted into sides once for each change to them.
import type { Entry, Relation } from '../relation/relation';
import type { UnitState } from './unit';

type Named = readonly [name: string, entry: Entry];

const sides = new WeakMap<Relation['entries'], ReadonlyMap<string, readonly Named[]>>();

export const containerOf = ({ container, name }: UnitState): string => container ?? name;

const sideOf = ({ scope }: Relation, service: string, container: string): string =>
  scope === 'global' ? service : `${service} ${container}`;

function sidesOf(relation: Relation): ReadonlyMap<string, readonly Named[]> {
  const known = sides.get(relation.entries);
  if (known) return known;
  const sorted = new Map<string, Named[]>();
  for (const named of Object.entries(relation.entries)) {
    const key = sideOf(relation, named[1].service, named[1].container);
    const side = sorted.get(key) ?? [];
    side.push(named);
    sorted.set(key, side);
  }
  sides.set(relation.entries, sorted);
  return sorted;
}

/** With those that have left. */
export function counterpartsOf(relation: Relation, unit: UnitState): readonly Named[] {
  const { service } = relation.ends.find((end) => end.service !== unit.service) ?? unit;
  const side = sidesOf(relation).get(sideOf(relation, service, containerOf(unit))) ?? [];
  return service === unit.service ? side.filter(([name]) => name !== unit.name) : side;
}
