import { Heap } from 'mnemonist';
import type { Cluster, Command, Instance } from '#libs/domain';

type Deadline = NonNullable<Instance['deadline']>;

/** The deadlines that count time without progress. */
const PUT_OFF: readonly Deadline['kind'][] = ['start', 'suspend', 'migration'];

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
  private readonly advancedAt = new Map<string, number>();

  constructor(private readonly cluster: Cluster) {}

  armAll(stamp: number): void {
    this.timers.clear();
    this.passed.clear();
    for (const instance of this.cluster.instances.values()) this.arm(undefined, instance, stamp);
  }

  /** Starts a timer, if the instance has gained a deadline. */
  arm(before: Instance | undefined, { id, run, deadline }: Instance, stamp: number): void {
    if (!deadline) return void this.advancedAt.delete(id);
    if (before && has(before, deadline.setAfter)) return;
    const command = { type: 'ExpireDeadline', instance: id, setAfter: deadline.setAfter } as const;
    this.timers.push({ dueAt: stamp + deadline.ms, deadline, host: run?.host ?? null, command });
  }

  putOff({ id, deadline }: Instance, stamp: number): void {
    if (deadline) this.advancedAt.set(id, stamp);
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
    const advancedAt = PUT_OFF.includes(deadline.kind) ? this.advancedAt.get(command.instance) : undefined;
    return (advancedAt ?? -Infinity) + deadline.ms;
  }

  private stands({ command }: Timer): boolean {
    const instance = this.cluster.instances.get(command.instance);
    return instance !== undefined && has(instance, command.setAfter);
  }
}

const has = (instance: Instance, setAfter: number): boolean => instance.deadline?.setAfter === setAfter;
