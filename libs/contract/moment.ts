// Times as people type them. The gateway and the CLI read them alike, and one that names no zone is UTC.

export const MOMENT_FORMS =
  'a time such as 2026-01-05, "2026-01-05 10:30", 2026-01-05T10:30:00+01:00, now, "yesterday 22:00" or "3h ago" (UTC, unless it names a zone)';

export const SPAN_FORMS = 'a length of time such as 90s, 30m, 12h, 7d or 2w';

export const DAY_MS = 86_400_000;

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^s(ec(ond)?s?)?$/, 1000],
  [/^m(in(ute)?s?)?$/, 60_000],
  [/^h((ou)?rs?)?$/, 3_600_000],
  [/^d(ays?)?$/, DAY_MS],
  [/^w(eeks?)?$/, 7 * DAY_MS],
];

const DAY = /^(?:(today|yesterday)|(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?)(?:(?:t|,? )(.+))?$/;

/** A "+" that was not escaped in a URL arrives as a space. */
const CLOCK = /^(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: ?(?:z|utc|gmt)| ?([-+ ])(\d\d)(?::?(\d\d))?)?$/;

const tidy = (text: string): string => text.trim().toLowerCase().replace(/\s+/g, ' ');

/** In milliseconds. */
export function readSpan(text: string): number | undefined {
  const [, amount, unit = ''] = /^(\d{1,9}(?:\.\d{1,3})?) ?([a-z]+)$/.exec(tidy(text)) ?? [];
  const unitMs = UNITS.find(([names]) => names.test(unit))?.[1];
  return unitMs && Math.round(Number(amount) * unitMs);
}

/** In milliseconds since 1970. A date with the day or the month ahead of the year could mean either, and is not read. */
export function readMoment(given: string, now: number): number | undefined {
  const text = tidy(given);
  if (text === 'now') return now;
  if (text.endsWith(' ago')) {
    const spanMs = readSpan(text.slice(0, -' ago'.length));
    return spanMs === undefined ? undefined : Math.max(0, now - spanMs);
  }
  const [matched, word, year, month, day = '1', clock] = DAY.exec(text) ?? [];
  if (matched === undefined) return undefined;
  const today = now - (now % DAY_MS);
  const dayMs = word ? today - (word === 'today' ? 0 : DAY_MS) : dateMs(Number(year), Number(month), Number(day));
  const clockMs = clock === undefined ? 0 : readClock(clock);
  return dayMs === undefined || clockMs === undefined ? undefined : dayMs + clockMs;
}

/** `Date` would take 30 February for a day in March. */
function dateMs(year: number, month: number, day: number): number | undefined {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? date.getTime() : undefined;
}

/** Since midnight in UTC, which a zone can make negative. */
function readClock(text: string): number | undefined {
  const [matched, hours, minutes, seconds = '0', fraction = '', sign, zoneHours = '0', zoneMinutes = '0'] =
    CLOCK.exec(text) ?? [];
  const ms =
    ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000 +
    Number(fraction.padEnd(3, '0').slice(0, 3));
  const isOutOfRange = [minutes, seconds, zoneMinutes].some((part) => Number(part) > 59) || Number(zoneHours) > 23;
  if (matched === undefined || isOutOfRange || ms > DAY_MS) return undefined;
  return ms - (sign === '-' ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes)) * 60_000;
}
