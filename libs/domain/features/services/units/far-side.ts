// The units that one should see in a relation. Finding the few that a unit of a large service has must not cost a pass
// over its own side, so a relation's entries are sorted into sides once for each change to them.
import type { DatedEntry, Relation, RelationEnd } from '../../../entities/relation/relation';
import { type Ranges, rangesOf } from '../../../entities/unit/ranges';
import { unitNumberOf } from '../../../entities/unit/seen-units';
import type { UnitState } from '../../../entities/unit/unit';

type RemoteUnit = Readonly<{ name: string; number: number; entry: DatedEntry }>;

/** `all` is in order of number, with those that have left. `present` numbers the rest. */
export type Side = Readonly<{ all: readonly RemoteUnit[]; present: Ranges }>;

const NOBODY: Side = { all: [], present: [] };

const sides = new WeakMap<Relation['entries'], ReadonlyMap<string, Side>>();

export const containerOf = ({ container, name }: UnitState): string => container ?? name;

const keyOf = ({ scope }: Relation, service: string, container: string): string =>
  scope === 'global' ? service : `${service} ${container}`;

function sideOf(remoteUnits: RemoteUnit[]): Side {
  const all = remoteUnits.sort((a, b) => a.number - b.number);
  return { all, present: rangesOf(all.filter(({ entry }) => !entry.hasLeft).map(({ number }) => number)) };
}

function sidesOf(relation: Relation): ReadonlyMap<string, Side> {
  const known = sides.get(relation.entries);
  if (known) return known;
  const lists = new Map<string, RemoteUnit[]>();
  for (const [name, entry] of Object.entries(relation.entries)) {
    const key = keyOf(relation, entry.service, entry.container);
    const list = lists.get(key) ?? [];
    list.push({ name, number: unitNumberOf(name), entry });
    lists.set(key, list);
  }
  const sorted = new Map(Array.from(lists, ([key, list]) => [key, sideOf(list)]));
  sides.set(relation.entries, sorted);
  return sorted;
}

/** For peers that is their own. */
const farEndOf = ({ ends }: Relation, unit: UnitState): RelationEnd | undefined =>
  ends.find((end) => end.service !== unit.service) ?? ends[0];

/** Among peers it has the unit itself. */
export const farSideOf = (relation: Relation, unit: UnitState): Side =>
  sidesOf(relation).get(keyOf(relation, farEndOf(relation, unit)?.service ?? '', containerOf(unit))) ?? NOBODY;

export const remoteNameOf = (relation: Relation, unit: UnitState, number: number): string =>
  `${farEndOf(relation, unit)?.serviceName ?? ''}/${number}`;
