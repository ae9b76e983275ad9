import assert from 'node:assert';

/** All the chance in a simulation. The same seed gives the same rolls, on any machine. */
export class Random {
  constructor(private state: number) {}

  /** From 0 up to 1: a counter, well mixed. */
  roll(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.roll() < probability;
  }

  between(least: number, most: number): number {
    return least + Math.floor(this.roll() * (most - least + 1));
  }

  /** Each power of ten is as likely as the next, so races of a millisecond come up as often as outages of a minute. */
  duration(leastMs: number, mostMs: number): number {
    return Math.round(leastMs * (mostMs / leastMs) ** this.roll());
  }

  pick<T>(items: readonly T[]): T {
    const item = items[Math.floor(this.roll() * items.length)];
    assert(item !== undefined, 'there is nothing to pick from');
    return item;
  }

  readonly id = (): string =>
    [0, 1, 2, 3, 4].map(() => (0x10000 + this.between(0, 0xffff)).toString(16).slice(1)).join('');
}
