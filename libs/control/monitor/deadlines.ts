import { Heap } from 'mnemonist';
import { type Cluster, type Command, deadlinesOf, type Instance } from '#libs/domain';

/** `host` is the one whose report could make it moot, if any. */
type Timer = Readonly<{ dueAt: number; host: string | null; command: Command<'ExpireDeadline'> }>;

/**
 * The instances' deadlines, on the hearing clock. A monitor that starts gives each its whole length again: a guest that
 * came up while nobody listened must not be killed for it.
 */
export class Deadlines {
  private readonly timers = new Heap<Timer>((a, b) => a.dueAt - b.dueAt);
  private readonly passed = new Set<Timer>();

  constructor(private readonly cluster: Cluster) {}

  armAll(stamp: number): void {
    this.timers.clear();
    this.passed.clear();
    for (const instance of this.cluster.instances.values()) this.arm(undefined, instance, stamp);
  }

  /** Starts a timer for each deadline that the instance has gained. */
  arm(before: Instance | undefined, instance: Instance, stamp: number): void {
    for (const { kind, ms, setAfter } of deadlinesOf(instance)) {
      if (before && has(before, setAfter)) continue;
      const host = (kind === 'job' ? instance.job : instance.run)?.host ?? null;
      this.timers.push({
        dueAt: stamp + ms,
        host,
        command: { type: 'ExpireDeadline', instance: instance.id, setAfter },
      });
    }
  }

  /** By host, every deadline that has passed, again and again until the log shows that its instance has moved on. */
  due(elapsed: number): Map<string | null, Command[]> {
    for (let next = this.timers.peek(); next; next = this.timers.peek()) {
      // Most deadlines are met, and are dropped as they come to the top.
      if (next.dueAt > elapsed && this.stands(next)) break;
      this.timers.pop();
      this.passed.add(next);
    }
    for (const timer of this.passed) if (!this.stands(timer)) this.passed.delete(timer);
    const expiries = new Map<string | null, Command[]>();
    for (const { host, command } of this.passed) if (!expiries.get(host)?.push(command)) expiries.set(host, [command]);
    return expiries;
  }

  private stands({ command }: Timer): boolean {
    const instance = this.cluster.instances.get(command.instance);
    return instance !== undefined && has(instance, command.setAfter);
  }
}

const has = (instance: Instance, setAfter: number): boolean =>
  deadlinesOf(instance).some((each) => each.setAfter === setAfter);
