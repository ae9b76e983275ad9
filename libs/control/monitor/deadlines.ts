import { Heap } from 'mnemonist';
import type { Cluster, Instance } from '#libs/domain';

type Timer = Readonly<{ dueAt: number; instance: string; setAfter: number }>;

/**
 * The instances' deadlines, on the hearing clock. A monitor that starts gives each its whole length again: a guest that
 * came up while nobody listened must not be killed for it.
 */
export class Deadlines {
  private readonly timers = new Heap<Timer>((a, b) => a.dueAt - b.dueAt);
  private readonly passed = new Set<Timer>();

  constructor(private readonly cluster: Cluster) {}

  arm({ id, deadline }: Instance, stamp: number): void {
    if (deadline) this.timers.push({ dueAt: stamp + deadline.ms, instance: id, setAfter: deadline.setAfter });
  }

  /** Every instance that is past its deadline, again and again until the log shows that it has moved on. */
  due(elapsed: number): Instance[] {
    for (let next = this.timers.peek(); next; next = this.timers.peek()) {
      // Most deadlines are met, and are dropped as they come to the top.
      if (next.dueAt > elapsed && this.instanceOf(next)) break;
      this.timers.pop();
      this.passed.add(next);
    }
    return [...this.passed].flatMap((timer) => {
      const instance = this.instanceOf(timer);
      if (!instance) this.passed.delete(timer);
      return instance ?? [];
    });
  }

  private instanceOf({ instance: id, setAfter }: Timer): Instance | undefined {
    const instance = this.cluster.instances.get(id);
    return instance?.deadline?.setAfter === setAfter ? instance : undefined;
  }
}
