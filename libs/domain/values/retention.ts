// Which backups to keep. The rules mean what they do in restic: each keeps the newest backup of that many periods.
import { dateOf } from './schedule';

const KEEP_RULES = ['last', 'hourly', 'daily', 'weekly', 'monthly', 'yearly'] as const;

export type Keep = Readonly<Partial<Record<(typeof KEEP_RULES)[number], number>>>;

const HOUR_MS = 3600_000;
const DAY_MS = 24 * HOUR_MS;

/** The first of January 1970 was a Thursday, and weeks begin on Monday. */
const EPOCH_WEEKDAY = 3;

const PARTS = { year: 'numeric', month: 'numeric', day: 'numeric', hour: 'numeric', hourCycle: 'h23' } as const;

/** For each rule, a number that two moments share if they are in one of its periods. */
function periodsOf(at: number, clock: Intl.DateTimeFormat): Required<Keep> {
  const parts = clock.formatToParts(dateOf(at));
  const [year = 0, month = 0, day = 0, hour = 0] = ['year', 'month', 'day', 'hour'].map((wanted) =>
    Number(parts.find(({ type }) => type === wanted)?.value),
  );
  // eslint-disable-next-line no-restricted-globals -- It reads no clock.
  const days = Date.UTC(year, month - 1, day) / DAY_MS;
  const weekly = Math.floor((days + EPOCH_WEEKDAY) / 7);
  return { last: at, hourly: days * 24 + hour, daily: days, weekly, monthly: year * 12 + month, yearly: year };
}

/** `backups` go from the newest to the oldest. The newest is kept whatever the rules say. */
export function keptBy<T extends Readonly<{ at: number }>>(backups: readonly T[], keep: Keep, zone: string): Set<T> {
  const clock = new Intl.DateTimeFormat('en', { ...PARTS, timeZone: zone });
  const dated = backups.map((backup) => ({ backup, periods: periodsOf(backup.at, clock) }));
  const kept = new Set(backups.slice(0, 1));
  for (const rule of KEEP_RULES) {
    const seen = new Set<number>();
    for (const { backup, periods } of dated) {
      if (seen.size >= (keep[rule] ?? 0)) break;
      if (!seen.has(periods[rule])) kept.add(backup);
      seen.add(periods[rule]);
    }
  }
  return kept;
}
