// The log's time. It is the wall clock's for as long as a monotonic clock bears that out, and otherwise goes on at the
// monotonic clock's pace. Bills follow it, and it never goes back, so one jump of the wall clock must not get into it.
import { acceptOne, type Cluster, type Decision } from '../../cluster';
import type { ClockMark, Uptime } from '../../entities/root/clock-mark';
import { rootStream } from '../../entities/root/root';

export type MachineTime = Uptime & Readonly<{ wallMs: number }>;

const DAY_MS = 24 * 3600 * 1000;

/** Clocks that differ by no more than this agree. */
export const CLOCK_TOLERANCE_MS = 2000;
/** Twice the most that NTP corrects a clock's rate by. */
const DRIFT = 0.001;
/** Each new mark takes in the tolerance, so marks that came often would let a fast clock through. */
const MARK_LIFE_MS = 3600 * 1000;
/** Across a reboot only the wall clock knows how long the cluster was down, and it is believed up to this. */
export const BELIEVED_DOWNTIME_MS = 30 * DAY_MS;
/** An idle log gets an event this often, or a reboot could not tell idleness from a jump. */
export const LONGEST_SILENCE_MS = 7 * DAY_MS;

export function markAt({ boot, uptimeMs }: Uptime, at: number, unseenMs = 0): ClockMark {
  return { boot, uptimeMs, at, unseenMs, waits: false };
}

const timeFrom = (mark: ClockMark, uptimeMs: number): number => mark.at + uptimeMs - mark.uptimeMs;

/** Gives the time, and the mark to read from next. */
export function readClock(mark: ClockMark, machine: MachineTime): Readonly<{ now: number; mark: ClockMark }> {
  const elapsedMs = machine.uptimeMs - mark.uptimeMs;
  const expected = mark.at + elapsedMs;
  const leadMs = machine.wallMs - expected;
  const slackMs = CLOCK_TOLERANCE_MS + elapsedMs * DRIFT;
  if (leadMs < -slackMs || leadMs > slackMs + mark.unseenMs) return { now: expected, mark };
  const isFresh = mark.unseenMs === 0 && elapsedMs < MARK_LIFE_MS;
  return { now: machine.wallMs, mark: isFresh ? mark : { ...markAt(machine, machine.wallMs), waits: mark.waits } };
}

/** Where a new writer's clock starts. `heard` is the last writer's mark, by this machine's uptime. */
export function resumeClock(cluster: Cluster, machine: MachineTime, heard?: ClockMark): ClockMark {
  if (cluster.position === 0) return markAt(machine, machine.wallMs);
  const logged = cluster.root.clock;
  const known = logged?.boot === machine.boot && logged.uptimeMs <= machine.uptimeMs ? logged : heard;
  const last = cluster.head.at;
  if (!known && logged) return markAt(machine, Math.max(last, logged.at), BELIEVED_DOWNTIME_MS);
  // A log with no mark may have been idle for any time.
  if (!known) return markAt(machine, Math.max(last, machine.wallMs));
  if (timeFrom(known, machine.uptimeMs) >= last) return { ...known, waits: false };
  return known.waits ? known : markAt(machine, last, known.unseenMs);
}

export const setClock = ({ root }: Cluster, { clock }: Readonly<{ clock: ClockMark }>): Decision =>
  acceptOne({ type: 'cluster.clock-set', stream: rootStream(root), data: { clock } });
