import type { Heartbeat } from '../../protocol';

/** Messages are late by seconds, not by this many restarts of an agent. */
const BOOTS_REMEMBERED = 16;

/** Tells one host's newest heartbeat from those that arrive late. */
export class Sequence {
  private boots: readonly string[] = [];
  private seq = 0;

  /** The agent whose heartbeats count. */
  get boot(): string | undefined {
    return this.boots[0];
  }

  isNewest({ boot, seq }: Heartbeat): boolean {
    return boot === this.boot && seq === this.seq;
  }

  /**
   * Boots have no order but that of arrival, so a late heartbeat from an unheard one displaces the live agent. The
   * answer to a probe cannot be late, and puts that right.
   */
  admits({ boot, seq }: Heartbeat, answersProbe: boolean): boolean {
    const age = this.boots.indexOf(boot);
    if ((age > 0 && !answersProbe) || (age === 0 && seq < this.seq)) return false;
    if (age !== 0) this.boots = [boot, ...this.boots.filter((other) => other !== boot)].slice(0, BOOTS_REMEMBERED);
    this.seq = seq;
    return true;
  }
}
