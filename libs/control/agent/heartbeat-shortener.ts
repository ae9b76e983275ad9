import { isSame } from '#libs/domain';
import type { OutgoingHeartbeat, ShortHeartbeat } from '../protocol';

const isRepeat = (earlier: OutgoingHeartbeat, later: OutgoingHeartbeat): boolean =>
  isSame(earlier, { ...later, seq: earlier.seq, seen: earlier.seen });

/** Shortens a heartbeat that repeats one which a monitor has acknowledged. */
export class HeartbeatShortener {
  /** The first of the heartbeats that all say what the latest does. */
  private original: OutgoingHeartbeat | undefined;
  private heard = 0;
  private isWantedWhole = false;

  /** Tell it of every heartbeat, the answers to probes too. */
  note(heartbeat: OutgoingHeartbeat): void {
    if (!this.original || !isRepeat(this.original, heartbeat)) this.original = heartbeat;
    // The next is then likely to have the very same list, which takes no time to compare.
    else if (this.original.runs !== heartbeat.runs) this.original = { ...this.original, runs: heartbeat.runs };
  }

  acknowledged(seq: number): void {
    this.heard = Math.max(this.heard, seq);
  }

  resend(): void {
    this.isWantedWhole = true;
  }

  /** Takes the heartbeat that was noted last. */
  shorten(heartbeat: OutgoingHeartbeat): OutgoingHeartbeat | ShortHeartbeat {
    const { original, isWantedWhole } = this;
    this.isWantedWhole = false;
    if (!original || isWantedWhole || this.heard < original.seq) return heartbeat;
    return { boot: heartbeat.boot, seq: heartbeat.seq, seen: heartbeat.seen ?? null, same: original.seq };
  }
}
