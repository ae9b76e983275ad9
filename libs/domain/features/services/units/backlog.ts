// What a unit has yet to be told in one relation. It is asked of every unit at each change, so it works on ranges.
import type { Relation } from '../../../entities/relation/relation';
import { intersection, minus, type Ranges, rangesOf, union } from '../../../entities/unit/ranges';
import { JUST_JOINED, type SeenUnit, type Summary, unitNumberOf } from '../../../entities/unit/seen-units';
import type { UnitState } from '../../../entities/unit/unit';
import { farSideOf } from './far-side';

/** The units that it has seen join, and those of them that it is owed `changed` or `departed` for by now. */
export type KnownMembers = Pick<Summary, 'members' | 'stale' | 'gone'>;

const NONE: KnownMembers = { members: [], stale: [], gone: [] };

function bySummary(relation: Relation, unit: UnitState, { asOf, members, ...owed }: Summary): KnownMembers {
  const [changed, left]: [number[], number[]] = [[], []];
  if (relation.position > asOf) {
    for (const { number, entry } of farSideOf(relation, unit).all)
      if (entry.changedAt > asOf) (entry.hasLeft || entry.since >= asOf ? left : changed).push(number);
  }
  const gone = intersection(members, union(owed.gone, rangesOf(left)));
  return { members, gone, stale: minus(intersection(members, union(owed.stale, rangesOf(changed))), gone) };
}

function bySeenUnits({ entries }: Relation, seen: Readonly<Record<string, SeenUnit>>): KnownMembers {
  const [members, stale, gone]: [number[], number[], number[]] = [[], [], []];
  for (const [name, { since, version }] of Object.entries(seen)) {
    const [entry, number] = [entries[name], unitNumberOf(name)];
    members.push(number);
    if (entry?.since !== since || entry.hasLeft) gone.push(number);
    else if (entry.version !== version) stale.push(number);
  }
  const inOrder = (numbers: number[]): Ranges => rangesOf(numbers.sort((a, b) => a - b));
  return { members: inOrder(members), stale: inOrder(stale), gone: inOrder(gone) };
}

export function knownMembersIn(relation: Relation, unit: UnitState): KnownMembers {
  const summary = unit.summaries[relation.id];
  const many = summary ? bySummary(relation, unit, summary) : NONE;
  const few = bySeenUnits(relation, unit.sightings[relation.id] ?? {});
  const overlaid = (part: keyof KnownMembers): Ranges => union(minus(many[part], few.members), few[part]);
  return { members: overlaid('members'), stale: overlaid('stale'), gone: overlaid('gone') };
}

/** The unit whose `changed` hook must come next, since its `joined` hook was the last. */
export const justJoinedIn = ({ id }: Relation, { sightings }: UnitState): string | undefined =>
  Object.entries(sightings[id] ?? {}).find(([, { version }]) => version === JUST_JOINED)?.[0];

export const isLeaving = (relation: Relation, unit: UnitState): boolean => relation.isEnding || unit.goal !== 'running';

/** The kind of hook that a unit must run next in a relation, and the units that it is due for, which may be none. */
export type Backlog = Readonly<{ kind: 'joined' | 'changed' | 'departed'; remotes: Ranges }>;

export function backlogOf(relation: Relation, unit: UnitState): Backlog {
  const justJoined = justJoinedIn(relation, unit);
  if (justJoined !== undefined) return { kind: 'changed', remotes: rangesOf([unitNumberOf(justJoined)]) };
  const { members, stale, gone } = knownMembersIn(relation, unit);
  if (isLeaving(relation, unit)) return { kind: 'departed', remotes: members };
  if (gone.length > 0) return { kind: 'departed', remotes: gone };
  const itself = rangesOf(relation.ends.length === 1 ? [unit.number] : []);
  const unmet = minus(farSideOf(relation, unit).present, union(members, itself));
  return unmet.length > 0 ? { kind: 'joined', remotes: unmet } : { kind: 'changed', remotes: stale };
}
