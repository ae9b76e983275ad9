// What /proc tells about a restic program on this machine.
import { readFile } from 'node:fs/promises';
import { codeOf, parseStat } from '#libs/runtime';

const procFile = (pid: number, name: string): Promise<string | undefined> =>
  readFile(`/proc/${pid}/${name}`, 'utf8').catch(() => undefined);

/** False only if it is certainly not: the pid is free, or a zombie's, or has gone to another program. */
export async function mayBeRestic(pid: number): Promise<boolean> {
  try {
    if (pid > 0) process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) === 'ESRCH') return false;
  }
  const stat = await procFile(pid, 'stat');
  return stat === undefined || (!parseStat(stat).ended && /\(.*r[eu]stic.*\)/.test(stat));
}

/** All that it has read and written, in files and sockets. */
export async function bytesMovedBy(pid: number): Promise<number | undefined> {
  const counts = [...((await procFile(pid, 'io')) ?? '').matchAll(/^[rw]char: (\d+)$/gm)];
  return counts.length === 0 ? undefined : counts.reduce((sum, [, count]) => sum + Number(count), 0);
}
