// What a unit has yet to be told in one relation. An entry is forgotten only once nobody knows of it, so a pass over the
// counterparts finds everything.
import type { Relation } from '../relation/relation';
import { type Counterpart, counterpartsOf } from './counterparts';
import { includes } from './ranges';
import { JUST_JOINED, type Sighting, type Summary } from './sightings';
import type { UnitState } from './unit';

/** How what a unit was told of another compares with what is true. */
export type Standing = 'unmet' | 'just-joined' | 'current' | 'stale' | 'gone';

function bySighting({ entry }: Counterpart, { since, version }: Sighting): Standing {
  if (version === JUST_JOINED) return 'just-joined';
  if (entry.hasLeft || entry.since !== since) return 'gone';
  return entry.version === version ? 'current' : 'stale';
}

function bySummary({ entry, number }: Counterpart, { asOf, members, stale, gone }: Summary): Standing {
  if (!includes(members, number)) return 'unmet';
  if (entry.hasLeft || entry.since >= asOf || includes(gone, number)) return 'gone';
  return entry.changedAt > asOf || includes(stale, number) ? 'stale' : 'current';
}

/** Gives the function that says how each counterpart stands with the unit. */
export function standingsIn({ id }: Relation, { sightings, summaries }: UnitState): (other: Counterpart) => Standing {
  const [seen = {}, summary] = [sightings[id], summaries[id]];
  return (other) => {
    const sighting = seen[other.name];
    if (sighting) return bySighting(other, sighting);
    return summary ? bySummary(other, summary) : 'unmet';
  };
}

/** The units that it has seen join and not depart, in order of number. */
export function membersOf(relation: Relation, unit: UnitState): Counterpart[] {
  const standingOf = standingsIn(relation, unit);
  return counterpartsOf(relation, unit).filter((other) => standingOf(other) !== 'unmet');
}

export const isLeaving = (relation: Relation, unit: UnitState): boolean => relation.isEnding || unit.goal !== 'running';

/** The kind of hook that the unit must run next in the relation, and each unit that it is due for. */
export type Backlog = Readonly<{ kind: 'joined' | 'changed' | 'departed'; remotes: readonly Counterpart[] }>;

export function backlogOf(relation: Relation, unit: UnitState): Backlog | null {
  const standingOf = standingsIn(relation, unit);
  const leaves = isLeaving(relation, unit);
  const due: Record<Backlog['kind'], Counterpart[]> = { departed: [], joined: [], changed: [] };
  for (const other of counterpartsOf(relation, unit)) {
    const standing = standingOf(other);
    if (standing === 'just-joined') return { kind: 'changed', remotes: [other] };
    if (standing === 'unmet') {
      if (!leaves && !other.entry.hasLeft) due.joined.push(other);
    } else if (leaves || standing === 'gone') due.departed.push(other);
    else if (standing === 'stale') due.changed.push(other);
  }
  const kind = (['departed', 'joined', 'changed'] as const).find((each) => due[each].length > 0);
  return kind ? { kind, remotes: due[kind] } : null;
}
