// How long a host that is shutting down waits for its guests to move away. The machine goes down whatever happens, so
// every wait has an end, and one that can come to nothing ends early.
import type { Orders } from '../protocol';

/** The cluster answers each heartbeat, so this many without a word on the shutdown mean that it cannot act. */
const UNANSWERED_BEATS = 4;
const MIN_SILENCE_MS = 8000;
export const MOVE_STALL_MS = 60_000;
/** TimeoutStopSec in drover-guests.service allows for this. */
export const MAX_MOVING_MS = 600_000;

export type MoveOutcome = 'done' | 'unanswered' | 'stalled' | 'overdue';

export class MoveWait {
  private isMoving = true;
  private progress: string | undefined;
  private progressedAt = this.beganAt;

  /** `answeredAt` is when orders last came, so a control plane that has long been away is not waited for at all. */
  constructor(
    private readonly beganAt: number,
    private answeredAt: number,
  ) {}

  /** Orders without `shutdown` are from a control plane that has not logged it, and may be unable to. */
  hear({ shutdown }: Pick<Orders, 'shutdown'>, now: number): void {
    if (!shutdown) return;
    this.isMoving = shutdown.moving;
    this.answeredAt = now;
    if (shutdown.preparing) this.progressedAt = now;
  }

  /** Any change of `progress` counts as progress. Gives nothing while the wait goes on. */
  outcome(progress: string, heartbeatMs: number, now: number): MoveOutcome | undefined {
    if (progress !== this.progress) this.progressedAt = now;
    this.progress = progress;
    if (!this.isMoving) return 'done';
    if (now - this.answeredAt >= Math.max(MIN_SILENCE_MS, UNANSWERED_BEATS * heartbeatMs)) return 'unanswered';
    if (now - this.progressedAt >= MOVE_STALL_MS) return 'stalled';
    return now - this.beganAt >= MAX_MOVING_MS ? 'overdue' : undefined;
  }
}
