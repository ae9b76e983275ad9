// What a unit has been told of the others in its relations. In a small relation that is a record of each. In a large one,
// where those would grow with the square of its size, it is a summary, and records only of the few that differ from it.
import { without } from '../../basics/dictionary';
import { includes, minus, type Ranges, rangesOf } from './ranges';

/** What a unit has been told of another: which entry, and which version of its settings. */
export type SeenUnit = Readonly<{ since: number; version: number }>;

/** The version of one that has joined, and whose `changed` hook must come next. */
export const JUST_JOINED = -1;

/**
 * The unit has seen the `members` of `service` join, and has been told of them as they were at the position `asOf`. But it
 * was then still owed `changed` for those that are `stale`, and `departed` for those that are `gone`.
 */
export type Summary = Readonly<{ service: string; asOf: number; members: Ranges; stale: Ranges; gone: Ranges }>;

/** By relation. `sightings` has a key for each relation that the unit is in. */
export type Knowledge = Readonly<{
  sightings: Readonly<Record<string, Readonly<Record<string, SeenUnit>>>>;
  summaries: Readonly<Record<string, Summary>>;
}>;

/** A `summary` takes the place of all that was known, and `saw` is then laid over it. */
export type KnowledgeChange = Readonly<{
  summarized?: Readonly<{ relation: string; summary: Summary }>;
  /** A `sighting` of null forgets a unit, and `isIn` enters or leaves. */
  saw?: Readonly<{ relation: string } & ({ isIn: boolean } | { remote: string; sighting: SeenUnit | null })>;
}>;

export const unitNumberOf = (unitName: string): number => Number(unitName.slice(unitName.lastIndexOf('/') + 1));

/** Whether the name is that of a unit of the summary's service, with one of these numbers. */
export const isAmong = ({ service }: Summary, numbers: Ranges, name: string): boolean =>
  name.startsWith(`${service}/`) && includes(numbers, unitNumberOf(name));

export function knowledgeAfter({ sightings, summaries }: Knowledge, { summarized, saw }: KnowledgeChange): Knowledge {
  if (summarized) {
    const { relation, summary } = summarized;
    const known = { sightings: { ...sightings, [relation]: {} }, summaries: { ...summaries, [relation]: summary } };
    return knowledgeAfter(known, { saw });
  }
  if (!saw) return { sightings, summaries };
  const { relation } = saw;
  if ('isIn' in saw) {
    const entered = saw.isIn ? { ...sightings, [relation]: {} } : without(sightings, relation);
    return { sightings: entered, summaries: without(summaries, relation) };
  }
  const { remote, sighting } = saw;
  const [seen = {}, summary] = [sightings[relation], summaries[relation]];
  if (sighting) return { sightings: { ...sightings, [relation]: { ...seen, [remote]: sighting } }, summaries };
  const remaining = summary && { ...summary, members: minus(summary.members, rangesOf([unitNumberOf(remote)])) };
  return {
    sightings: { ...sightings, [relation]: without(seen, remote) },
    summaries: remaining ? { ...summaries, [relation]: remaining } : summaries,
  };
}
