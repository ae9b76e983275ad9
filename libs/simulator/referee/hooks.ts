// Units: each hook runs once, alone and in its turn, and the log says of it what really happened.
import assert from 'node:assert';
import { type ClusterEvent, idOf, isEventOf } from '#libs/domain';
import type { HookRun } from '../host/hooks';
import { SECRET } from '../workload/charms';
import type { World } from '../world/world';
import type { Check } from './check';
import { describeHook, UnitHistory } from './unit-history';
import { whoIsUninformed } from './informed-units';

export function hooksKeepTheirOrder(world: World): Check {
  const hookHistory = new HookHistory(world);
  return {
    see(observation) {
      if (observation.kind === 'hook-began') hookHistory.began(observation.run);
      if (observation.kind === 'hook-ended') hookHistory.ended(observation.run);
      if (observation.kind === 'logged') hookHistory.logged(observation.event);
    },
    whatIsUnsettled: () => whoIsUninformed(world, hookHistory.histories),
  };
}

class HookHistory {
  /** By the unit's id. One ends when its unit leaves its instance. */
  readonly histories = new Map<string, UnitHistory>();
  private readonly runs = new Map<string, HookRun>();
  /** By the instance's id. */
  private readonly latest = new Map<string, HookRun>();
  private readonly starts = new Map<string, Set<UnitHistory>>();
  private readonly forced = new Set<string>();

  constructor(private readonly world: World) {}

  began(run: HookRun): void {
    const { order, context, instance, memory } = run;
    assert(!this.runs.has(order.hook), `hooks: ${context.unit} ran ${context.hook} twice under one id`);
    const other = this.latest.get(instance);
    // Nobody waits for the hook of a unit that was removed by force.
    const isBusy = other?.memory === memory && !other.outcome && !this.forced.has(other.order.unit);
    assert(!isBusy, `hooks: ${context.unit} ran ${context.hook} while another hook ran in its guest`);
    const history = this.histories.get(order.unit) ?? new UnitHistory((unit) => this.starts.get(unit)?.size ?? 0);
    history.begin(run);
    this.histories.set(order.unit, history);
    this.runs.set(order.hook, run);
    this.latest.set(instance, run);
    if (context.hook === 'start') this.starts.set(context.unit, new Set(this.starts.get(context.unit)).add(history));
  }

  ended(run: HookRun): void {
    const history = this.histories.get(run.order.unit);
    if (history?.latest === run && run.outcome?.error === null) history.succeed(run);
  }

  logged(event: ClusterEvent): void {
    if (event.type === 'relation.changed') this.checkPublished(Object.values(event.private?.settings ?? {}));
    if (!isEventOf('unit', event)) return;
    const { type, data } = event;
    const id = idOf(event.stream);
    const history = this.histories.get(id);
    const run = history?.latest;
    if (data.status.goal === 'abandoned') this.forced.add(id);
    if (type === 'unit.resolved') history?.resolve(data.retry === true);
    if (type === 'unit.hook-succeeded' || type === 'unit.hook-failed') {
      const hasSucceeded = run?.outcome?.error === null;
      const isTrue = run?.context.hook === data.hook && hasSucceeded === (type === 'unit.hook-succeeded');
      assert(isTrue, `hooks: the log has ${type} for ${data.hook ?? ''} of ${data.name}, and its guest says otherwise`);
    }
    if (type !== 'unit.removed' && type !== 'unit.unassigned') return;
    this.histories.delete(id);
    if (!run || history.done.has('stop') || this.forced.has(id)) return;
    const { goal = 'destroyed' } = this.world.log.truth.instances.get(run.instance) ?? {};
    assert(goal === 'destroyed', `hooks: ${data.name} left after ${describeHook(run.context)}, without stop`);
  }

  private checkPublished(values: readonly string[]): void {
    for (const value of values.filter((each) => each.startsWith(SECRET))) {
      const { outcome } = this.runs.get(value.slice(SECRET.length)) ?? {};
      assert(outcome?.error === null, 'hooks: what a failed hook set was published');
    }
  }
}
