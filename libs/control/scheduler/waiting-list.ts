import { type Instance, isSame } from '#libs/domain';
import { type Demand, fits, type Room } from '#libs/placement';

/** Instances of one priority and one demand, in order of arrival. If one of them fits nowhere, none does. */
export type Line = Readonly<{ key: string; priority: number; demand: Demand; waiting: Map<string, Instance> }>;

/** The instances that await a host. A line that fits nowhere sleeps, and costs nothing until a host could take it. */
export class WaitingList {
  private readonly lines = new Map<string, Line>();
  private readonly lineOf = new Map<string, Line>();
  private readonly asleep = new Set<Line>();
  readonly awake = new Set<Line>();
  private latest: Line | undefined;

  get size(): number {
    return this.lineOf.size;
  }

  put(instance: Instance, demand: Demand): void {
    const { priority } = instance.spec;
    // Those that come together are mostly alike.
    const { latest } = this;
    const key =
      latest?.priority === priority && isSame(latest.demand, demand) ? latest.key : JSON.stringify([priority, demand]);
    if (this.lineOf.get(instance.id)?.key !== key) this.delete(instance.id);
    const line = this.lines.get(key) ?? this.open({ key, priority, demand, waiting: new Map() });
    this.latest = line;
    line.waiting.set(instance.id, instance);
    this.lineOf.set(instance.id, line);
  }

  delete(id: string): void {
    const line = this.lineOf.get(id);
    if (!line) return;
    this.lineOf.delete(id);
    line.waiting.delete(id);
    if (line.waiting.size > 0) return;
    this.lines.delete(line.key);
    this.asleep.delete(line);
    this.awake.delete(line);
  }

  sleep(line: Line): void {
    this.awake.delete(line);
    this.asleep.add(line);
  }

  wakeFor(room: Room): void {
    for (const line of this.asleep) if (fits(room, line.demand)) this.wake(line);
  }

  /** Its line may have gone to sleep behind it, while it had a place that then fell through. */
  wakeLineOf(id: string): void {
    const line = this.lineOf.get(id);
    if (line) this.wake(line);
  }

  private wake(line: Line): void {
    this.asleep.delete(line);
    this.awake.add(line);
  }

  private open(line: Line): Line {
    this.lines.set(line.key, line);
    this.awake.add(line);
    return line;
  }
}
