// Each unit runs `joined` and `changed` for every other in a relation, so n peers run 2n² hooks. The log cannot have events
// for each. In a large relation, one order therefore covers a series: all the hooks of one kind that a unit is owed. Its host
// runs them in turn, and says how far it came. It stops after one that fails or sets something new, so that is published
// as soon as it would be for a hook that ran alone.
import type { Cluster } from '../cluster';
import type { Relation } from '../relation/relation';
import { backlogOf, justJoinedIn, standingIn } from './backlog';
import { farSideOf } from './counterparts';
import { minus, numbersIn, type Ranges, rangesOf, sizeOf, union } from './ranges';
import { JUST_JOINED, type KnowledgeChange, type Sighting, type Summary } from './sightings';
import type { Duty, Hook, UnitState } from './unit';

/** With no more units than this at a relation's far end, each hook has events of its own. */
const MAX_SMALL = 8;

/** Neither is any entry's, so the hook that is owed for such a sighting follows. */
const EARLIER = { since: -1, version: -2 } as const satisfies Sighting;

type RemoteDuty = Extract<Duty, { remote: string }>;

/** The series that starts with the unit's next duty, if it is to be one. All that the unit knows is summarized as it begins. */
export function seriesFrom(
  cluster: Cluster,
  unit: UnitState,
  duty: Duty,
): (Pick<KnowledgeChange, 'summarized'> & Readonly<{ series: Ranges }>) | null {
  if (!('remote' in duty) || unit.retry || unit.debug) return null;
  const relation = cluster.relations.get(duty.relation);
  if (!relation || farSideOf(relation, unit).all.length <= MAX_SMALL || justJoinedIn(relation, unit)) return null;
  const service = duty.remote.slice(0, duty.remote.lastIndexOf('/'));
  const summary = { service, asOf: cluster.position, ...standingIn(relation, unit) };
  return { series: backlogOf(relation, unit).remotes, summarized: { relation: relation.id, summary } };
}

/** `joined` is followed by `changed` for the same unit. */
const hooksPerRemote = ({ kind }: Duty): number => (kind === 'joined' ? 2 : 1);

export const hookCountOf = ({ duty, series }: Hook): number => (series ? sizeOf(series) * hooksPerRemote(duty) : 1);

/** A series that a unit is running. An `index` counts its hooks from 0. */
export class Series {
  private readonly remotes: readonly number[];

  private constructor(
    private readonly relation: Relation,
    private readonly summary: Summary,
    private readonly first: RemoteDuty,
    series: Ranges,
  ) {
    this.remotes = numbersIn(series);
  }

  static of(cluster: Cluster, { hook, summaries }: UnitState): Series | undefined {
    if (!hook?.series || !('remote' in hook.duty)) return undefined;
    const [relation, summary] = [cluster.relations.get(hook.duty.relation), summaries[hook.duty.relation]];
    return relation && summary && new Series(relation, summary, hook.duty, hook.series);
  }

  get length(): number {
    return this.remotes.length * hooksPerRemote(this.first);
  }

  /** Whatever has happened to the remote unit since the series began is owed still. */
  dutyAt(index: number): RemoteDuty {
    const { first, summary } = this;
    const perRemote = hooksPerRemote(first);
    const remote = `${summary.service}/${this.remotes[Math.floor(index / perRemote)] ?? ''}`;
    const kind = index % perRemote === 0 ? first.kind : 'changed';
    const entry = this.relation.entries[remote];
    const since = entry && entry.since < summary.asOf ? entry.since : EARLIER.since;
    const version = entry && entry.changedAt <= summary.asOf ? entry.version : EARLIER.version;
    return { ...first, kind, remote, sighting: { since, version: kind === 'joined' ? JUST_JOINED : version } };
  }

  /** What the unit knows once the hooks before that one have succeeded. */
  toldBefore(index: number): KnowledgeChange {
    const { first, summary } = this;
    const perRemote = hooksPerRemote(first);
    const done = rangesOf(this.remotes.slice(0, Math.floor(index / perRemote)));
    const told = {
      ...summary,
      members:
        first.kind === 'changed' ? summary.members : (first.kind === 'joined' ? union : minus)(summary.members, done),
      stale: minus(summary.stale, done),
      gone: minus(summary.gone, done),
    };
    const summarized = { relation: first.relation, summary: told };
    if (index % perRemote === 0) return { summarized };
    const { relation, remote, sighting } = this.dutyAt(index - 1);
    return { summarized, saw: { relation, remote, sighting } };
  }
}
