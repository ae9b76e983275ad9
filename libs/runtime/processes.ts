// Knows a process again. A pid alone will not do: it may since have gone to another, in this boot or the next.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from './failure';
import { machineTime } from './machine-time';

export type ProcessId = Readonly<{ pid: number; startTicks: string; hostBoot: string }>;

type ProcessStat = Readonly<{ startTicks: string; ended: boolean }>;

/** Reads `/proc/PID/stat`, whose second field is a name that may hold spaces and brackets. */
export function parseStat(text: string): ProcessStat {
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  const field = (number: number): string => fields[number - 3] ?? '';
  // The first thread turns zombie while the others may still be writing, and holding the lock on a disk.
  return { startTicks: field(22), ended: /^[ZX]$/.test(field(3)) && Number(field(20)) <= 1 };
}

function statOf(pid: number): ProcessStat | undefined {
  try {
    return parseStat(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}

export const identify = (pid: number): ProcessId => ({
  pid,
  startTicks: statOf(pid)?.startTicks ?? '',
  hostBoot: machineTime().boot,
});

export const isFromEarlierBoot = (id: ProcessId): boolean => id.hostBoot !== machineTime().boot;

/** Throws when it cannot tell, since a guest must never count as ended on a guess. */
export function isAlive(id: ProcessId): boolean {
  if (isFromEarlierBoot(id)) return false;
  const stat = statOf(id.pid);
  return stat?.startTicks === id.startTicks && !stat.ended;
}

/** Waits for a process to end, and says whether it did. */
export async function hasEndedWithin(ms: number, id: ProcessId): Promise<boolean> {
  const deadline = performance.now() + ms;
  while (isAlive(id) && performance.now() < deadline) await sleep(10);
  return !isAlive(id);
}

export function sendSignal(id: ProcessId, signal: NodeJS.Signals): void {
  if (isAlive(id)) process.kill(id.pid, signal);
}
