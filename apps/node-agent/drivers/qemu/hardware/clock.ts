// A guest's hardware clock, where that keeps local time. It is set at a boot. After that it travels with the guest's
// memory, so a migration or a resume leaves it as it is, with whatever the guest has made of it.
import type { RunSpec } from '#libs/control';
import { checkZone } from '#libs/domain';
import type { Command } from '#libs/jail';

/** Node gives no name, or one that it does not know itself, where `TZ` holds rules and not a name. */
export function hostZone(): string {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return timeZone && !checkZone(timeZone, 'TZ') ? timeZone : 'UTC';
}

/** Windows counts the clock's ticks, so those that it misses on a busy host are made up for. */
export const clockArguments = ({ hardware }: RunSpec): string[] =>
  hardware?.clockZone === undefined ? [] : ['-rtc', 'base=localtime,driftfix=slew'];

/** A value of `TZ` with the zone's offset at that moment, as the jail holds no files of zones. POSIX counts westwards. */
export function fixedZoneOf(timeZone: string, atMs: number): string {
  const name = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' }).format(atMs);
  const [, sign, offset = '00:00'] = /GMT([+-])(\d\d:\d\d)/.exec(name) ?? [];
  return `LOCAL${sign === '+' ? '-' : '+'}${offset}`;
}

/** Has QEMU take the guest's zone for its own. */
export function inClockZone({ hardware }: RunSpec, command: Command): Command {
  if (hardware?.clockZone === undefined) return command;
  const variable = `TZ=${fixedZoneOf(hardware.clockZone, Date.now())}`;
  return { ...command, program: '/usr/bin/env', args: [variable, command.program, ...command.args] };
}
