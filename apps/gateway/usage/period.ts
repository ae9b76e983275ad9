// What period a query means, and where it is cut. Its months and days are those of its zone.
import { addSpan, DAY_MS, isoTime, MAX_USAGE_STEPS, readSpan, readZonedTime, type Span, Zone } from '#libs/contract';
import { invalid } from '../http/problems';

export type TimeRange = Readonly<{ from: number; to: number }>;
export type Period = TimeRange & Readonly<{ zone: Zone }>;
type PeriodQuery = Readonly<{ from?: string; to?: string; zone?: string }>;

const MINUTE_MS = 60_000;
const ROUND_STEPS_MS = [1000, 5000, 15_000, ...[1, 2, 5, 15, 30, 60, 180, 360, 720].map((n) => n * MINUTE_MS), DAY_MS];
const USUAL_STEPS = 62;

/** Without a `zone`, the period's is the one that its end names, or else its start. */
export function periodOf(query: PeriodQuery, now: number): Period {
  const given = Zone.read(query.zone ?? '');
  const [start, end] = [query.from, query.to].map((text = '') => readZonedTime(text, now, given));
  const zone = given ?? end?.zone ?? start?.zone ?? Zone.UTC;
  const to = end?.ms ?? now;
  const from = start?.ms ?? zone.monthStart(to - 1);
  if (from <= to) return { from, to, zone };
  const limit = query.to === undefined ? 'now' : 'the end of the period';
  throw invalid('from', `${isoTime(from)} is later than ${limit}, ${isoTime(to)}`);
}

export function monthStartsIn({ from, to, zone }: Period): number[] {
  const starts: number[] = [];
  for (let start = zone.monthStart(from, 1); start < to; start = zone.monthStart(start, 1)) starts.push(start);
  return starts;
}

export function stepOf({ from, to }: TimeRange, asked: string | undefined): Span {
  const least = (to - from) / USUAL_STEPS;
  const ms = ROUND_STEPS_MS.find((each) => each >= least) ?? Math.ceil(least / (7 * DAY_MS)) * 7 * DAY_MS;
  return readSpan(asked ?? '') ?? { ms, inDays: ms >= DAY_MS };
}

export function stepsOf({ from, to, zone }: Period, step: Span): TimeRange[] {
  const steps: TimeRange[] = [];
  for (let start = from; start < to;) {
    if (steps.length === MAX_USAGE_STEPS)
      throw invalid('step', `gives ${Math.ceil((to - from) / step.ms)} steps, and ${MAX_USAGE_STEPS} is the most`);
    const end = Math.min(to, addSpan(from, step, steps.length + 1, zone));
    steps.push({ from: start, to: end });
    start = end;
  }
  return steps;
}
