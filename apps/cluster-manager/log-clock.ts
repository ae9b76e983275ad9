import type { ClockReading } from '#libs/control';
import { type ClockMark, type Cluster, markAt, readClock, resumeClock } from '#libs/domain';
import { machineTime } from '#libs/runtime';

/** The time that one term of a manager gives to events. It starts again from each mark that the log gains. */
export class LogClock {
  private mark: ClockMark;
  private logged: ClockMark | null;

  constructor(
    private readonly cluster: Cluster,
    heard?: ClockMark,
  ) {
    this.logged = this.loggedMark;
    this.mark = resumeClock(cluster, machineTime(), heard);
  }

  /** Its mark is of this very moment, so `mark.at` is the time. */
  read(): ClockReading {
    const machine = machineTime();
    if (this.logged !== this.loggedMark) {
      this.logged = this.loggedMark;
      if (this.logged) this.mark = resumeClock(this.cluster, machine);
    }
    const { now, mark } = readClock(this.mark, machine);
    this.mark = mark;
    return { wallMs: machine.wallMs, mark: { ...markAt(machine, now, mark.unseenMs), waits: mark.waits } };
  }

  private get loggedMark(): ClockMark | null {
    return this.cluster.position === 0 ? null : this.cluster.root.clock;
  }
}
