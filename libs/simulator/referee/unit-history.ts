// The documented order of hooks, read from what one unit ran in one guest. It shares no code with drover's.
import assert from 'node:assert';
import { type HookContext, isSame, type RelationSettings } from '#libs/domain';
import type { HookRun } from '../host/hooks';

/** What a unit has been told in one relation, and what it has set there. */
class RelationHistory {
  /** Each with the settings that its last `changed` hook could read. */
  readonly members = new Map<string, RelationSettings | undefined>();
  readonly joins = new Map<string, number>();
  readonly own = new Map<string, string>();
  justJoined: string | null = null;
  isBroken = false;
}

const kindOf = ({ hook }: HookContext): string => hook.replace(/^.*-relation-/, '');

export const describeHook = ({ hook, relationId, remoteUnit }: HookContext): string =>
  [hook, relationId, remoteUnit].filter((part) => part !== null).join(' ');

export class UnitHistory {
  readonly relations = new Map<number, RelationHistory>();
  /** The kinds of hook that have succeeded or been skipped. */
  readonly done = new Set<string>();
  config: HookContext['config'] | undefined;
  ports: readonly number[] = [];
  latest: HookRun | undefined;
  /** How `latest` stands. It is `open` until it has succeeded, or an operator has resolved it. */
  private standing: 'open' | 'to-retry' | 'closed' = 'closed';
  private owesConfig = true;

  /** `startsOf` says how many times a unit of that name has started. */
  constructor(private readonly startsOf: (unit: string) => number) {}

  begin(run: HookRun): void {
    const { context } = run;
    const fault = this.faultOfTurn(context) ?? this.faultOfOrder(context);
    assert(fault === undefined, `hooks: ${context.unit} ran ${describeHook(context)} ${fault ?? ''}`);
    this.latest = run;
    this.standing = 'open';
  }

  succeed({ context, outcome }: HookRun): void {
    const { settings = [], ports } = outcome?.effects ?? {};
    for (const { relation, key, value } of settings) this.in(relation).own.set(key, value);
    this.ports = ports?.map(({ from }) => from) ?? this.ports;
    this.close(context);
  }

  /** A hook that is skipped counts as run, and as having set nothing. */
  resolve(retry: boolean): void {
    assert(this.latest && this.standing === 'open', 'hooks: a unit was resolved, and no hook of its had failed');
    if (retry) this.standing = 'to-retry';
    else this.close(this.latest.context);
  }

  private in(relation: number): RelationHistory {
    const inRelation = this.relations.get(relation) ?? new RelationHistory();
    this.relations.set(relation, inRelation);
    return inRelation;
  }

  private faultOfTurn(context: HookContext): string | undefined {
    const last = this.latest ? describeHook(this.latest.context) : '';
    if (this.standing === 'open') return `while ${last} had neither succeeded nor been resolved`;
    return this.standing === 'to-retry' && last !== describeHook(context) ? `instead of ${last} again` : undefined;
  }

  private faultOfOrder(context: HookContext): string | undefined {
    const { done } = this;
    const kind = kindOf(context);
    if (done.has('stop')) return 'after stop';
    if (kind === 'install') return done.has(kind) ? 'twice' : undefined;
    if (!done.has('install')) return 'before install';
    if (this.owesConfig && (kind === 'start' || kind === 'joined')) return 'before config-changed';
    if (kind === 'start') return done.has(kind) ? 'twice' : undefined;
    if (kind === 'stop') {
      const isRelated = context.relations.length > 0 || [...this.relations.values()].some(({ isBroken }) => !isBroken);
      return isRelated ? 'before its relations were broken' : undefined;
    }
    if (context.relationId === null) return undefined;
    return done.has('start') ? this.faultIn(this.in(context.relationId), context) : 'before start';
  }

  private faultIn({ members, joins, justJoined, isBroken }: RelationHistory, context: HookContext): string | undefined {
    const [kind, remote] = [kindOf(context), context.remoteUnit ?? ''];
    if (isBroken) return 'after broken';
    if (justJoined !== null && (kind !== 'changed' || remote !== justJoined))
      return `before changed for ${justJoined}, which had joined`;
    if (kind === 'broken') return members.size > 0 ? 'before every departure' : undefined;
    if (kind !== 'joined' && !members.has(remote)) return 'for a unit that had not joined';
    // A unit that is assigned anew starts again, and so joins again.
    if (kind === 'joined' && (members.has(remote) || (joins.get(remote) ?? 0) >= this.startsOf(remote)))
      return 'more often than that unit started';
    const expected = [...new Set([...members.keys(), remote])].filter((name) => kind !== 'departed' || name !== remote);
    const shown = context.relations.find(({ id }) => id === context.relationId);
    if (!shown?.settings[remote]) return "and could not read that unit's settings";
    return isSame(shown.members, expected.sort()) ? undefined : `with the members [${shown.members.join()}]`;
  }

  private close(context: HookContext): void {
    const [kind, remote] = [kindOf(context), context.remoteUnit ?? ''];
    this.standing = 'closed';
    this.done.add(kind);
    if (kind === 'upgrade-charm') this.owesConfig = true;
    if (kind === 'config-changed') [this.owesConfig, this.config] = [false, context.config];
    if (context.relationId === null) return;
    const inRelation = this.in(context.relationId);
    const settings = context.relations.find(({ id }) => id === context.relationId)?.settings[remote];
    inRelation.justJoined = kind === 'joined' ? remote : null;
    inRelation.isBroken = kind === 'broken';
    if (kind === 'joined') inRelation.joins.set(remote, (inRelation.joins.get(remote) ?? 0) + 1);
    if (kind === 'departed') inRelation.members.delete(remote);
    else if (kind !== 'broken') inRelation.members.set(remote, kind === 'changed' ? settings : undefined);
  }
}
