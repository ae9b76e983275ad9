// Finds the processes of a host by its folder.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';

export function signalIfAlive(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It may have ended since it was found, as a worker does that follows its postmaster.
  }
}

/** Whether a signal has stopped it. */
export const isFrozen = (pid: number): boolean => /\) T /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

/** Whether it is a live QEMU that was started from below the folder. */
export function isGuestIn(dir: string, pid: number): boolean {
  try {
    const isQemu = readFileSync(`/proc/${pid}/comm`, 'utf8').startsWith('qemu-system');
    return isQemu && readlinkSync(`/proc/${pid}/cwd`).startsWith(`${dir}/`);
  } catch {
    return false;
  }
}

/** The QEMU processes that were started from a host's folder. */
export const guestPids = (hostDir: string): number[] =>
  readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && isGuestIn(hostDir, pid));

/** Ask only while the host has a leased guest: at other times the file may name a process that is long gone. */
export function guardPid(hostDir: string, role: 'watchdog' | 'keeper'): number {
  const pid = parseInt(readFileSync(join(hostDir, 'guard', `${role}.pid`), 'utf8'), 10);
  if (!(pid > 1)) throw new Error(`${hostDir} names no ${role}`);
  return pid;
}

/** With the agent's death, it is what a power cut does to a host that has a leased guest. */
export function killGuarded(hostDir: string): void {
  const pids = [guardPid(hostDir, 'keeper'), guardPid(hostDir, 'watchdog'), ...guestPids(hostDir)];
  for (const pid of pids) signalIfAlive(pid, 'SIGKILL');
}
