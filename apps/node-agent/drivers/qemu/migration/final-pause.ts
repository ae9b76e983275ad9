// The last part of a migration, in which the guest is paused at its source while the rest of it is sent.
//
// If the target falls silent then, QEMU blocks in a write, and answers no ordinary command until TCP gives up. So this
// keeps its own time, apart from the loop that steers the guest, and cuts the connections. QEMU takes that for a failed
// migration and lets the guest go on. That needs no word from the log, as a source that failed never reports `sent`.
import type { Monitor } from '../monitor';

/** The pause is planned to take 300 ms at most. */
export const FINAL_PAUSE_LIMIT_MS = 10_000;
const LOOK_MS = 200;

export class FinalPause {
  /** Why it cut the connections, if it did so for lack of time. */
  cause: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  private sinceMs = 0;

  constructor(
    private readonly monitor: Pick<Monitor, 'cutTransfers'>,
    private readonly isCalledOff: () => boolean,
  ) {}

  begin(): void {
    if (!this.timer) this.putOff();
    this.timer ??= setInterval(() => this.look(performance.now() - this.sinceMs), LOOK_MS).unref();
  }

  /** More of it has been sent. A guest that is paused for all of its transfer may take longer than the limit. */
  putOff(): void {
    this.sinceMs = performance.now();
  }

  end(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private look(pausedMs: number): void {
    if (pausedMs >= FINAL_PAUSE_LIMIT_MS)
      this.cause = `the target did not take the last of the guest within ${FINAL_PAUSE_LIMIT_MS / 1000} s of its pause`;
    // What fails is tried again at the next look.
    if (this.cause !== undefined || this.isCalledOff()) this.monitor.cutTransfers().catch(() => undefined);
  }
}
