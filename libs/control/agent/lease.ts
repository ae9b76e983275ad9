// The agent's account of the leases that it is granted. Every `now` is from the clock that the watchdog's timer runs on.
import { isOlder, type Seen } from '#libs/domain';
import type { Orders, SlotTerms } from '../protocol';

/** What the watchdog is to know of one set of orders. */
export type Renewal = Readonly<{
  slot: SlotTerms | undefined;
  grant: Readonly<{ epoch: number; untilMs: number }> | undefined;
}>;

/** A grant comes within moments of its heartbeat, or another does. */
const HEARTBEATS_REMEMBERED = 256;

export class Lease {
  private readonly sentAt = new Map<number, number>();
  private newest: Seen | undefined;

  constructor(private readonly boot: string) {}

  sending(seq: number, now: number): void {
    this.sentAt.set(seq, now);
    this.sentAt.delete(seq - HEARTBEATS_REMEMBERED);
  }

  /**
   * The watchdog has died. That may have been a surrender, which lets the guests start elsewhere at once, so no grant
   * that is on its way may count: only a later heartbeat can earn one.
   */
  forfeit(): void {
    this.sentAt.clear();
  }

  /** Call it as soon as orders are accepted, so that a slow disk cannot let the lease lapse. */
  renew(orders: Pick<Orders, 'generation' | 'position' | 'lease' | 'slot'>, now: number): Renewal | undefined {
    if (this.newest && isOlder(orders, this.newest)) return undefined;
    this.newest = { generation: orders.generation, position: orders.position };
    for (const seq of this.sentAt.keys()) {
      if (orders.lease?.boot !== this.boot || seq >= orders.lease.seq) break;
      this.sentAt.delete(seq);
    }
    return { slot: orders.slot, grant: this.grantIn(orders, now) };
  }

  /** A new guest needs half a lease in hand, or it could die before a slot reader has renewed that from the slot. */
  allowsStart(orders: Orders, now: number): boolean {
    return this.grantIn(orders, now + (orders.lease?.ms ?? 0) / 2) !== undefined;
  }

  /** The grant in these very orders, if it is still good. A later one would not show that they are from after a fence. */
  private grantIn({ lease }: Pick<Orders, 'lease'>, now: number): Renewal['grant'] {
    const sentAt = lease?.boot === this.boot ? this.sentAt.get(lease.seq) : undefined;
    if (!lease || sentAt === undefined || sentAt + lease.ms <= now) return undefined;
    return { epoch: lease.epoch, untilMs: sentAt + lease.ms };
  }
}
