// The hosts whose orders are to be sent. A host's orders say all that should be on it, so those that wait here make one
// message of many changes.

/** Of the hosts whose orders have changed, a paced `take` gives this many, or a quarter, and leaves the rest. */
const LEAST_TAKEN = 64;

/** A large create is placed in waves. Its hosts wait until none has come for `lullMs`, or for `mostMs` in all. */
const WAVES = { lullMs: 150, mostMs: 1000 };

export class OrderQueue {
  private toAnswer = new Set<string>();
  private readonly changed = new Set<string>();
  private readonly givenNew = new Set<string>();
  private waves = { firstAt: 0, lastAt: 0 };

  /** Whether a `take` has left some for the next. */
  get isBehind(): boolean {
    return this.changed.size > 0;
  }

  /** It waits for an answer, and is in the next `take`. */
  answer(host: string): void {
    this.toAnswer.add(host);
  }

  change(host: string): void {
    this.changed.add(host);
  }

  /** All that has changed is that it has a pending instance to start. */
  giveNew(host: string, now: number): void {
    this.waves = { firstAt: this.givenNew.size === 0 ? now : this.waves.firstAt, lastAt: now };
    this.givenNew.add(host);
  }

  forget(host: string): void {
    this.toAnswer.delete(host);
    this.changed.delete(host);
    this.givenNew.delete(host);
  }

  /** All of them, unless it is told the time to pace itself by. */
  take(now?: number): string[] {
    if (now === undefined || !this.awaitsWave(now)) {
      for (const host of this.givenNew) this.changed.add(host);
      if (this.givenNew.size > 0) this.givenNew.clear();
    }
    // A set that stayed would keep making its tables anew in the old heap.
    const taken = this.toAnswer;
    this.toAnswer = new Set();
    let room = now === undefined ? Infinity : Math.max(LEAST_TAKEN, this.changed.size / 4);
    for (const host of this.changed) {
      if (room-- <= 0) break;
      taken.add(host);
    }
    for (const host of taken) this.forget(host);
    return [...taken];
  }

  private awaitsWave(now: number): boolean {
    const { firstAt, lastAt } = this.waves;
    return this.givenNew.size > LEAST_TAKEN && now - lastAt < WAVES.lullMs && now - firstAt < WAVES.mostMs;
  }
}
