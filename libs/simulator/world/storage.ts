import type { Pulse } from '#libs/control';
import type { Folder } from '../host/disk-data';
import type { Clock } from './clock';
import type { Random } from './random';
import { Outages } from './outages';

export const STORAGE_ID = 'storage';

export type Slot = { mark: number; pulse?: Pulse };

const SLOWEST_MS = 5000;

/** The shared folder. Its troubles are each party's own, and touch the slots alone: a guest executes through them. */
export class SharedStorage {
  readonly files: Folder = new Map();
  /** By the host's id. */
  readonly slots = new Map<string, Slot>();
  /** Those who get errors, those who get no answer until it mends, and those who get late ones. */
  readonly failing = new Outages(this.clock);
  readonly hanging = new Outages(this.clock);
  readonly slow = new Outages(this.clock);
  /** Those with an access that failed or was held up. */
  readonly hindered = new Outages(this.clock);

  constructor(
    private readonly clock: Clock,
    private readonly random: Random,
  ) {}

  reaches(party: string): boolean {
    return !this.failing.has(party) && !this.hanging.has(party);
  }

  open(host: string): Slot {
    const slot = this.slots.get(host) ?? { mark: 0 };
    this.slots.set(host, slot);
    return slot;
  }

  /** `work` takes effect between the call and the answer, even if its caller dies. An error is answered with null. */
  access<Result>(party: string, work: () => Result, answer: (result: Result | null) => void): void {
    const { clock } = this;
    if (this.failing.has(party)) {
      this.hindered.add(party, 1);
      return clock.after(1, () => answer(null));
    }
    const thereMs = Math.max(this.lagOf(party), this.hanging.endOf(party) - clock.now);
    const backMs = this.lagOf(party);
    if (thereMs + backMs > 0) this.hindered.add(party, thereMs + backMs);
    clock.after(1 + thereMs, () => {
      const result = work();
      if (backMs === 0) answer(result);
      else clock.after(backMs, () => answer(result));
    });
  }

  private lagOf(party: string): number {
    return this.slow.has(party) ? this.random.duration(10, SLOWEST_MS) : 0;
  }
}
