// Times in cron's notation, such as `0 3 * * *`, read in a named zone.
import { Cron } from 'croner';

const cronOf = (schedule: string, timezone: string): Cron => new Cron(schedule, { timezone, mode: '5-part' });

// eslint-disable-next-line no-restricted-globals -- With an argument it reads no clock.
export const dateOf = (ms: number): Date => new Date(ms);

/** The earliest of its times after that moment, if there is one. */
export const nextTimeOf = (schedule: string, zone: string, after: number): number | null =>
  cronOf(schedule, zone).nextRun(dateOf(after))?.getTime() ?? null;

export function isZone(zone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone: zone }));
  } catch {
    return false;
  }
}

/** Croner would take a text with a colon for one date. */
export function isSchedule(schedule: string): boolean {
  try {
    return !schedule.includes(':') && nextTimeOf(schedule, 'UTC', 0) !== null;
  } catch {
    return false;
  }
}
