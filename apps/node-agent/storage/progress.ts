// How far this process, and the programs that it runs, are with their work on files. A start or a job knows which files
// are its own, so nothing has to be handed down to the code that does the work.
import { readFileSync } from 'node:fs';
import type { Progress } from '#libs/control';
import { MIB } from '#libs/disk-image';

type Activity = Readonly<{ paths: readonly string[]; look: () => Progress }>;

const activities = new Set<Activity>();

/** Shows `look` as the progress on these files, for as long as the work lasts. */
export async function showing<T>(paths: readonly string[], look: () => Progress, work: Promise<T>): Promise<T> {
  const activity = { paths, look };
  activities.add(activity);
  return work.finally(() => activities.delete(activity));
}

export const progressOn = (wanted: readonly string[]): Progress | undefined =>
  [...activities].find(({ paths }) => paths.some((path) => wanted.includes(path)))?.look();

/**
 * What a process has read or written, whichever is more. It counts whole MiB, since even one that is stuck passes a few
 * bytes between its threads.
 */
export function bytesMovedBy(pid: number | undefined): number {
  try {
    const counts = readFileSync(`/proc/${String(pid)}/io`, 'utf8').matchAll(/^[rw]char: (\d+)$/gm);
    return Math.floor(Math.max(...[...counts].map(([, bytes]) => Number(bytes))) / MIB) * MIB;
  } catch {
    // It has ended, or has yet to begin.
    return 0;
  }
}
