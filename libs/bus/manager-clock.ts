// The manager's clocks, as another process knows them: its last reading, moved on by this machine's uptime. So nothing
// here needs two machines' clocks to agree.
import type { ClockReading } from '#libs/control';
import { type ClockMark, markAt, readClock, type Uptime } from '#libs/domain';
import { machineTime } from '#libs/runtime';

export class ManagerClock {
  private heard: Readonly<{ reading: ClockReading; mark: ClockMark }> | undefined;

  /** The log's time by this machine's uptime, once a manager has been heard. */
  get mark(): ClockMark | undefined {
    return this.heard?.mark;
  }

  /** The manager's own wall clock and the log's time, as they were last heard. */
  get reading(): ClockReading | undefined {
    return this.heard?.reading;
  }

  /** The reading was taken at some moment of the last `tripMs`. */
  hear(reading: ClockReading, tripMs: number): void {
    const { at, unseenMs, waits } = reading.mark;
    this.heard = { reading, mark: { ...markAt(machineTime(), at, unseenMs + Math.ceil(tripMs)), waits } };
  }

  /** The manager's uptime `ms` from now, or a little less. */
  uptimeIn(ms: number): Uptime | null {
    if (!this.heard) return null;
    const { reading, mark } = this.heard;
    const sinceMs = machineTime().uptimeMs - mark.uptimeMs;
    return { boot: reading.mark.boot, uptimeMs: reading.mark.uptimeMs + sinceMs + ms };
  }

  /** This machine's wall clock, unless the log's time is known to be another. */
  now(): number {
    const machine = machineTime();
    return this.heard ? readClock(this.heard.mark, machine).now : machine.wallMs;
  }
}
