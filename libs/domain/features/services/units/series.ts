// Each unit runs `joined` and `changed` for every other in a relation, so n peers run 2n² hooks. The log cannot have events
// for each. In a large relation, one order therefore covers a series: all the hooks of one kind that a unit is owed. Its host
// runs them in turn, and says how far it came. It stops after one that fails or sets something new, so that is published
// as soon as it would be for a hook that ran alone.
import type { Cluster } from '../../../cluster';
import type { Relation } from '../../../entities/relation/relation';
import { minus, numbersIn, type Ranges, rangesOf, sizeOf, union } from '../../../entities/unit/ranges';
import { JUST_JOINED, type KnowledgeChange, type SeenUnit, type Summary } from '../../../entities/unit/seen-units';
import type { DueHook, Hook, UnitState } from '../../../entities/unit/unit';
import { backlogOf, justJoinedIn, knownMembersIn } from './backlog';
import { farSideOf } from './far-side';

/** With no more units than this at a relation's far end, each hook has events of its own. */
const MAX_SMALL = 8;

/** Neither is any entry's, so the hook that is owed for such a record follows. */
const EARLIER = { since: -1, version: -2 } as const satisfies SeenUnit;

type RemoteHook = Extract<DueHook, { remote: string }>;

type Beginning = Pick<KnowledgeChange, 'summarized'> & Readonly<{ series: Ranges }>;

/** The series that starts with the unit's next hook, if it is to be one. All that the unit knows is summarized as it begins. */
export function seriesFrom(cluster: Cluster, unit: UnitState, due: DueHook): Beginning | null {
  if (!('remote' in due) || unit.retry || unit.debug) return null;
  const relation = cluster.relations.get(due.relation);
  if (!relation || farSideOf(relation, unit).all.length <= MAX_SMALL || justJoinedIn(relation, unit)) return null;
  const service = due.remote.slice(0, due.remote.lastIndexOf('/'));
  const summary = { service, asOf: cluster.position, ...knownMembersIn(relation, unit) };
  return { series: backlogOf(relation, unit).remotes, summarized: { relation: relation.id, summary } };
}

/** `joined` is followed by `changed` for the same unit. */
const hooksPerRemote = ({ kind }: DueHook): number => (kind === 'joined' ? 2 : 1);

export const hookCountOf = ({ duty: due, series }: Hook): number => (series ? sizeOf(series) * hooksPerRemote(due) : 1);

/** A series that a unit is running. An `index` counts its hooks from 0. */
export class Series {
  private readonly remotes: readonly number[];

  private constructor(
    private readonly relation: Relation,
    private readonly summary: Summary,
    private readonly first: RemoteHook,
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
  hookAt(index: number): RemoteHook {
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
    const { kind } = first;
    const members = kind === 'changed' ? summary.members : (kind === 'joined' ? union : minus)(summary.members, done);
    const told = { ...summary, members, stale: minus(summary.stale, done), gone: minus(summary.gone, done) };
    const summarized = { relation: first.relation, summary: told };
    if (index % perRemote === 0) return { summarized };
    const { relation, remote, sighting } = this.hookAt(index - 1);
    return { summarized, saw: { relation, remote, sighting } };
  }
}
