// Times in cron's notation, such as `0 3 * * *`, read in a named zone.
import { Cron } from 'croner';
import { refuse, type Refused } from '../basics/refusal';

const cronOf = (schedule: string, timezone: string): Cron => new Cron(schedule, { timezone, mode: '5-part' });

// eslint-disable-next-line no-restricted-globals -- With an argument it reads no clock.
export const dateOf = (ms: number): Date => new Date(ms);

/** The earliest of its times after that moment, if there is one. */
export const nextTimeOf = (schedule: string, zone: string, after: number): number | null =>
  cronOf(schedule, zone).nextRun(dateOf(after))?.getTime() ?? null;

function isZone(zone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone: zone }));
  } catch {
    return false;
  }
}

type Timing = Readonly<{ schedule: string | null | undefined; zone: string }>;

/** `fields` are what the request calls the two. */
export function checkSchedule(
  { schedule, zone }: Timing,
  fields: Readonly<Record<keyof Timing, string>>,
): Refused | null {
  if (typeof schedule === 'string' && !isSchedule(schedule))
    return refuse(
      'invalid',
      "must be five fields as in cron, such as '0 3 * * *' for 03:00 every day",
      fields.schedule,
    );
  return checkZone(zone, fields.zone);
}

export const checkZone = (zone: string, field: string): Refused | null =>
  zone === 'UTC' || isZone(zone) ? null : refuse('invalid', 'must be a time zone, such as Europe/Paris', field);

/** Croner would take a text with a colon for one date. */
function isSchedule(schedule: string): boolean {
  try {
    return !schedule.includes(':') && nextTimeOf(schedule, 'UTC', 0) !== null;
  } catch {
    return false;
  }
}
