// A clock that runs only while the monitor can hear. The monitor sends itself echoes along the path that heartbeats
// take, so when one comes back, every heartbeat sent before it has been read. A lost or late echo means that NATS, or
// this process, was away, and that time counts against no host and no deadline.

/** How often an echo is sent. */
export const TICK_MS = 200;

const LATE_MS = 1000;

export class ListeningClock {
  /** The time heard so far, in milliseconds. */
  elapsed = 0;
  /** The value of `elapsed` at which hearing last came back. */
  resumedAt = 0;
  private lastSentAt: number;

  constructor(now: number) {
    this.lastSentAt = now;
  }

  /** What this clock will show for the moment `now`, once an echo has confirmed it. */
  stamp(now: number): number {
    return this.elapsed + Math.min(Math.max(now - this.lastSentAt, 0), LATE_MS);
  }

  echo(sentAt: number, now: number): void {
    if (sentAt <= this.lastSentAt) return;
    if (now - this.lastSentAt > LATE_MS) this.restart();
    else this.elapsed += sentAt - this.lastSentAt;
    this.lastSentAt = sentAt;
  }

  /** Messages may have been lost, so every silence starts again from nothing. */
  restart(): void {
    this.resumedAt = this.elapsed;
  }
}
