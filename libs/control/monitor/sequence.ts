import type { Heartbeat } from '../protocol/heartbeat';

/** Messages are late by seconds, not by this many restarts of an agent. */
const BOOTS_REMEMBERED = 16;

/** Tells one host's newest heartbeat from those that arrive late. */
export class Sequence {
  private boots: readonly string[] = [];
  private seq = 0;

  admits({ boot, seq }: Heartbeat): boolean {
    const age = this.boots.indexOf(boot);
    if (age > 0 || (age === 0 && seq < this.seq)) return false;
    if (age < 0) this.boots = [boot, ...this.boots].slice(0, BOOTS_REMEMBERED);
    this.seq = seq;
    return true;
  }
}
