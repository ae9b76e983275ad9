// The units that one should see in a relation. Finding the few that a unit of a large service has must not cost a pass
// over its own side, so a relation's entries are sorted into sides once for each change to them.
import type { DatedEntry, Relation } from '../relation/relation';
import { numberIn } from './sightings';
import type { UnitState } from './unit';

export type Counterpart = Readonly<{ name: string; number: number; entry: DatedEntry }>;

const sides = new WeakMap<Relation['entries'], ReadonlyMap<string, readonly Counterpart[]>>();

export const containerOf = ({ container, name }: UnitState): string => container ?? name;

const sideOf = ({ scope }: Relation, service: string, container: string): string =>
  scope === 'global' ? service : `${service} ${container}`;

function sidesOf(relation: Relation): ReadonlyMap<string, readonly Counterpart[]> {
  const known = sides.get(relation.entries);
  if (known) return known;
  const sorted = new Map<string, Counterpart[]>();
  for (const [name, entry] of Object.entries(relation.entries)) {
    const key = sideOf(relation, entry.service, entry.container);
    const side = sorted.get(key) ?? [];
    side.push({ name, number: numberIn(name), entry });
    sorted.set(key, side);
  }
  for (const side of sorted.values()) side.sort((a, b) => a.number - b.number);
  sides.set(relation.entries, sorted);
  return sorted;
}

/** In order of number, with those that have left. */
export function counterpartsOf(relation: Relation, unit: UnitState): readonly Counterpart[] {
  const { service } = relation.ends.find((end) => end.service !== unit.service) ?? unit;
  const side = sidesOf(relation).get(sideOf(relation, service, containerOf(unit))) ?? [];
  return service === unit.service ? side.filter(({ number }) => number !== unit.number) : side;
}
