// Times as people type them. The gateway and the CLI read them alike.
import type { DateObjectUnits } from 'luxon';
import { Zone } from './zone';

export const TIME_FORMS =
  'a time such as 2026-01-05, "2026-01-05 10:30", 2026-01-05T10:30:00+01:00, now, "yesterday 22:00 Europe/Paris" or "3h ago" (UTC, unless it names a zone)';

export const SPAN_FORMS = 'a length of time such as 90s, 30m, 12h, 7d or 2w';

export const DAY_MS = 86_400_000;

/** One that is `inDays` goes by the calendar, and so keeps the time of day when the clocks change. */
export type Span = Readonly<{ ms: number; inDays: boolean }>;

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^ms$/, 1],
  [/^s(ec(ond)?s?)?$/, 1000],
  [/^m(in(ute)?s?)?$/, 60_000],
  [/^h((ou)?rs?)?$/, 3_600_000],
  [/^d(ays?)?$/, DAY_MS],
  [/^w(eeks?)?$/, 7 * DAY_MS],
];

const NAMED_ZONE = /^(.+?)(?: ?\[([^\]]+)\]| ([a-z]+\/\S+|utc|gmt))$/i;

const DAY = /^(?:(today|yesterday)|(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?)(?:(?:t|,? )(.+))?$/;

/** A "+" that was not escaped in a URL arrives as a space. */
const CLOCK = /^(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: ?(z|utc|gmt|[-+ ]\d\d(?::?\d\d)?))?$/;

const tidy = (text: string): string => text.trim().replace(/\s+/g, ' ');

export function readSpan(text: string): Span | undefined {
  const [, amount, unit = ''] = /^(\d{1,12}(?:\.\d+)?) ?([a-z]+)$/.exec(tidy(text).toLowerCase()) ?? [];
  const unitMs = UNITS.find(([names]) => names.test(unit))?.[1];
  if (!unitMs) return undefined;
  const ms = Math.round(Number(amount) * unitMs);
  return { ms, inDays: unitMs >= DAY_MS && ms % DAY_MS === 0 };
}

/** A time, moved on by `count` spans. */
export function addSpan(ms: number, span: Span, count: number, zone: Zone): number {
  const exact = ms + count * span.ms;
  if (!span.inDays || count === 0) return exact;
  const moved = zone.local(ms).plus({ days: (count * span.ms) / DAY_MS });
  // The calendar ends long before the numbers do.
  return moved.isValid ? moved.toMillis() : exact;
}

/** `ms` is since 1970, and `zone` is the one that the text names, if any. */
export type ZonedTime = Readonly<{ ms: number; zone: Zone | undefined }>;

/** A date with the day or the month ahead of the year could mean either, and is not read. */
export function readZonedTime(given: string, now: number, usual = Zone.UTC): ZonedTime | undefined {
  const [, rest = tidy(given), bracketed, name = bracketed] = NAMED_ZONE.exec(tidy(given)) ?? [];
  const zone = name === undefined ? undefined : Zone.read(name);
  if (name !== undefined && !zone) return undefined;
  const text = rest.toLowerCase();
  if (text === 'now') return { ms: now, zone };
  if (text.endsWith(' ago')) {
    const span = readSpan(text.slice(0, -' ago'.length));
    return span && { ms: Math.max(0, addSpan(now, span, -1, zone ?? usual)), zone };
  }
  const dated = readDate(text, now, zone ?? usual);
  return dated && { ms: dated.ms, zone: zone ?? dated.zone };
}

/** In milliseconds since 1970. */
export const readTime = (given: string, now: number): number | undefined => readZonedTime(given, now)?.ms;

function readDate(text: string, now: number, usual: Zone): ZonedTime | undefined {
  const [isDay, word, year, month, day = '1', clock = '0:00'] = DAY.exec(text) ?? [];
  const [isClock, hour, minute, second = '0', fraction = '', offset] = CLOCK.exec(clock) ?? [];
  const zone = offset === undefined ? usual : Zone.read(offset);
  if (isDay === undefined || isClock === undefined || !zone) return undefined;
  const ms = zone.instant({
    ...(word
      ? daysAgo(word === 'today' ? 0 : 1, now, zone)
      : { year: Number(year), month: Number(month), day: Number(day) }),
    hour: Number(hour),
    minute: Number(minute),
    second: Number(second),
    millisecond: Number(fraction.padEnd(3, '0').slice(0, 3)),
  });
  return ms === undefined ? undefined : { ms, zone: offset === undefined ? undefined : zone };
}

function daysAgo(days: number, now: number, zone: Zone): DateObjectUnits {
  const { year, month, day } = zone.local(now).minus({ days });
  return { year, month, day };
}
