import { readFileSync } from 'node:fs';
import { uptime } from 'node:os';

let boot: string | undefined;

/** Unlike `performance.now()`, it is the same for all processes of a machine, and counts through a sleep. */
export const uptimeMs = (): number => Math.round(uptime() * 1000);

export function machineTime(): Readonly<{ boot: string; uptimeMs: number; wallMs: number }> {
  boot ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return { boot, uptimeMs: uptimeMs(), wallMs: Date.now() };
}
