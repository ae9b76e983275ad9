import { Heap } from 'mnemonist';
import { type Cluster, type Command, deadlinesOf, type Instance } from '#libs/domain';
import type { Advance } from '../heartbeats/progress';

type Deadline = NonNullable<Instance['deadline']>;

/** The deadlines that count time without progress, and whose progress that is. */
const PUT_OFF_BY: Readonly<Partial<Record<Deadline['kind'], Advance['of']>>> = {
  start: 'run',
  suspend: 'run',
  migration: 'run',
  job: 'job',
};

/** `host` is the one whose report could make it moot, if any. */
type Timer = Readonly<{ dueAt: number; deadline: Deadline; host: string | null; command: Command<'ExpireDeadline'> }>;

/**
 * The instances' deadlines, on the listening clock. A monitor that starts gives each its whole length again: a guest that
 * came up while nobody listened must not be killed for it.
 */
export class Deadlines {
  private readonly timers = new Heap<Timer>((a, b) => a.dueAt - b.dueAt);
  private readonly passed = new Set<Timer>();
  /** By instance. */
  private readonly advancedAt = new Map<string, Partial<Record<Advance['of'], number>>>();

  constructor(private readonly cluster: Cluster) {}

  armAll(stamp: number): void {
    this.timers.clear();
    this.passed.clear();
    for (const instance of this.cluster.instances.values()) this.arm(undefined, instance, stamp);
  }

  /** Starts a timer for each deadline that the instance has gained. */
  arm(before: Instance | undefined, instance: Instance, stamp: number): void {
    const deadlines = deadlinesOf(instance);
    if (deadlines.length === 0) this.advancedAt.delete(instance.id);
    for (const deadline of deadlines) {
      const { kind, ms, setAfter } = deadline;
      if (before && has(before, setAfter)) continue;
      const host = (kind === 'job' ? instance.job : instance.run)?.host ?? null;
      const command = { type: 'ExpireDeadline', instance: instance.id, setAfter } as const;
      this.timers.push({ dueAt: stamp + ms, deadline, host, command });
    }
  }

  putOff({ instance, of }: Advance, stamp: number): void {
    if (deadlinesOf(instance).length > 0)
      this.advancedAt.set(instance.id, { ...this.advancedAt.get(instance.id), [of]: stamp });
  }

  /** By host, every deadline that has passed, again and again until the log shows that its instance has moved on. */
  due(elapsed: number): Map<string | null, Command[]> {
    for (let next = this.timers.peek(); next; next = this.timers.peek()) {
      // Most deadlines are met, and are dropped as they come to the top.
      if (next.dueAt > elapsed && this.stands(next)) break;
      this.timers.pop();
      const dueAt = this.putOffTo(next);
      if (dueAt > elapsed && this.stands(next)) this.timers.push({ ...next, dueAt });
      else this.passed.add(next);
    }
    for (const timer of this.passed) if (!this.stands(timer)) this.passed.delete(timer);
    const expiries = new Map<string | null, Command[]>();
    for (const { host, command } of this.passed) if (!expiries.get(host)?.push(command)) expiries.set(host, [command]);
    return expiries;
  }

  private putOffTo({ deadline, command }: Timer): number {
    const of = PUT_OFF_BY[deadline.kind];
    return ((of && this.advancedAt.get(command.instance)?.[of]) ?? -Infinity) + deadline.ms;
  }

  private stands({ command }: Timer): boolean {
    const instance = this.cluster.instances.get(command.instance);
    return instance !== undefined && has(instance, command.setAfter);
  }
}

const has = (instance: Instance, setAfter: number): boolean =>
  deadlinesOf(instance).some((each) => each.setAfter === setAfter);
