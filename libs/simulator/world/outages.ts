import type { Clock } from './clock';

/** Who suffers from one kind of trouble, and until when. It remembers, so the referee can ask what led to a death. */
export class Outages {
  private readonly ends = new Map<string, number>();
  private lastEnd = -Infinity;

  constructor(private readonly clock: Clock) {}

  get isEmpty(): boolean {
    return this.lastEnd <= this.clock.now;
  }

  add(name: string, ms: number): void {
    const end = Math.max(this.endOf(name), this.clock.now + ms);
    this.ends.set(name, end);
    this.lastEnd = Math.max(this.lastEnd, end);
  }

  has(name: string): boolean {
    return !this.isEmpty && this.had(name, 0);
  }

  had(name: string, withinMs: number): boolean {
    return this.endOf(name) > this.clock.now - withinMs;
  }

  endOf(name: string): number {
    return this.ends.get(name) ?? -Infinity;
  }
}
