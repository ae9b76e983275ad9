// What period a query means, and where it is cut. Months are those of UTC.
import { DAY_MS, isoTime, MAX_USAGE_STEPS, readMoment, readSpan } from '#libs/contract';
import { invalid } from '../http/problems';

export type Period = Readonly<{ from: number; to: number }>;

const MINUTE_MS = 60_000;
const ROUND_STEPS_MS = [1000, 5000, 15_000, ...[1, 2, 5, 15, 30, 60, 180, 360, 720].map((n) => n * MINUTE_MS), DAY_MS];
const USUAL_STEPS = 62;

/** `later` counts months on from the one that has `ms` in it. */
export function monthStart(ms: number, later = 0): number {
  const date = new Date(ms);
  date.setUTCMonth(date.getUTCMonth() + later, 1);
  return date.setUTCHours(0, 0, 0, 0);
}

export function periodOf(query: Readonly<{ from?: string; to?: string }>, now: number): Period {
  const to = readMoment(query.to ?? 'now', now) ?? now;
  const from = readMoment(query.from ?? '', now) ?? monthStart(to - 1);
  if (from <= to) return { from, to };
  const end = query.to === undefined ? 'now' : 'the end of the period';
  throw invalid('from', `${isoTime(from)} is later than ${end}, ${isoTime(to)}`);
}

export function monthStartsIn({ from, to }: Period): number[] {
  const starts: number[] = [];
  for (let start = monthStart(from, 1); start < to; start = monthStart(start, 1)) starts.push(start);
  return starts;
}

export function stepMsOf({ from, to }: Period, asked: string | undefined): number {
  const least = (to - from) / USUAL_STEPS;
  const round = ROUND_STEPS_MS.find((ms) => ms >= least) ?? Math.ceil(least / (7 * DAY_MS)) * 7 * DAY_MS;
  const stepMs = readSpan(asked ?? '') ?? round;
  const count = Math.ceil((to - from) / stepMs);
  if (count <= MAX_USAGE_STEPS) return stepMs;
  throw invalid('step', `gives ${count} steps, and ${MAX_USAGE_STEPS} is the most`);
}

export const stepsOf = ({ from, to }: Period, stepMs: number): Period[] =>
  Array.from({ length: Math.ceil((to - from) / stepMs) }, (_step, index) => ({
    from: from + index * stepMs,
    to: Math.min(to, from + (index + 1) * stepMs),
  }));
