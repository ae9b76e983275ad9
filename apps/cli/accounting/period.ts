// The ways to name a period. What counts from now is left for the gateway to work out, by the cluster's own clock.
import { TIME_FORMS, readTime, readSpan, SPAN_FORMS, type UsageQuery, Zone, ZONE_FORMS } from '#libs/contract';
import { expected, UsageError } from '#libs/notation';
import { option, type ValuesOf } from '../core/input';

export type Period = Pick<UsageQuery, 'from' | 'to' | 'zone'>;

const MONTHS = 'january february march april may june july august september october november december'.split(' ');

/** Its ends name no zone, and so are read in the period's. A month with no year is the latest of that name. */
export function parseMonth(given: string, zone = Zone.UTC, now = Date.now()): Period {
  const text = given.trim().toLowerCase();
  const today = zone.local(now);
  const [thisYear, thisMonth] = [today.year, today.month - 1];
  const of = (year: number, month: number): Period => ({
    from: new Date(Date.UTC(year, month)).toISOString().slice(0, 10),
    to: new Date(Date.UTC(year, month + 1)).toISOString().slice(0, 10),
  });
  if (text === 'this' || text === 'last') return of(thisYear, thisMonth - (text === 'last' ? 1 : 0));
  const [, digitsYear, digits] = /^([12]\d{3})[-/.](0?[1-9]|1[0-2])$/.exec(text) ?? [];
  if (digits !== undefined) return of(Number(digitsYear), Number(digits) - 1);
  const [, name = '?', year] = /^([a-z]{3,})(?:[- ]([12]\d{3}))?$/.exec(text) ?? [];
  const month = MONTHS.findIndex((each) => each.startsWith(name));
  if (month < 0) throw new UsageError('Expected a month such as 2026-01, jan, "january 2026", this or last.');
  return of(year === undefined ? thisYear - (month > thisMonth ? 1 : 0) : Number(year), month);
}

const parseZone = (text: string): Zone => Zone.read(text.trim()) ?? expected(ZONE_FORMS);

/** Which month it is depends on the zone, so here it is only checked. */
function checkMonth(text: string): string {
  parseMonth(text);
  return text;
}

function parseLast(text: string): Period {
  const span = /^(hour|day|week)$/i.test(text) ? `1 ${text}` : text;
  if (readSpan(span)?.ms) return { from: `${span} ago` };
  throw new UsageError(/^month$/i.test(text) ? 'Pass --month last, or --last 30d.' : `Expected ${SPAN_FORMS}.`);
}

const parseMoment = (text: string): string => (readTime(text, 0) === undefined ? expected(TIME_FORMS) : text);

export const PERIOD_INPUTS = {
  month: option('--month <month>', 'Show one month, such as 2026-01, jan, this or last', checkMonth),
  last: option('--last <time>', 'Show the time up to now, such as 90m, 12h, 7d or 2w', parseLast),
  from: option('--from <time>', 'Start of the period (default: the start of the month that it ends in)', parseMoment),
  to: option('--to <time>', 'End of the period, not included (default: now)', parseMoment),
  zone: option(
    '--zone <zone>',
    'Time zone for days and months, such as Europe/Paris or -05:00 (default: the zone in --to or --from, or else UTC)',
    parseZone,
  ),
};

export function periodOf({ month, last, from, to, zone }: ValuesOf<typeof PERIOD_INPUTS>): Period {
  if ([month, last, from ?? to].filter(Boolean).length > 1)
    throw new UsageError('Name the period in one way: with --month, with --last, or with --from and --to.');
  return { ...(month === undefined ? (last ?? { from, to }) : parseMonth(month, zone)), zone: zone?.name };
}
