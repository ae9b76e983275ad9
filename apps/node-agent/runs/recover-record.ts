// Finds the guest of a run whose record is lost. A live guest must never be overlooked: the log would take it for dead,
// start it again and give its room away.
import { readdir, readFile, readlink, realpath } from 'node:fs/promises';
import { basename } from 'node:path';
import type { RunSpec } from '#libs/control';
import { runFieldsOf } from '#libs/instance-fields';
import { identify } from '#libs/runtime';
import type { RunRecord } from './run-record';

export const RECORD_DAMAGED =
  'its record on its host was damaged, so it cannot be moved, suspended or snapshotted until it is restarted';

const ofProcess = (pid: number, file: string): Promise<string> =>
  readFile(`/proc/${pid}/${file}`, 'utf8').catch(() => '');

/** QEMU runs in its run's folder. */
async function findQemuIn(folder: string): Promise<number | undefined> {
  for (const pid of (await readdir('/proc')).map(Number).filter(Number.isInteger)) {
    if (!(await ofProcess(pid, 'comm')).startsWith('qemu-system')) continue;
    if ((await readlink(`/proc/${pid}/cwd`).catch(() => '')) === folder) return pid;
  }
  return undefined;
}

async function specOf(pid: number, ha: boolean): Promise<RunSpec> {
  const words = (await ofProcess(pid, 'cmdline')).split('\0');
  const after = (option: string): string => words[words.indexOf(option) + 1] ?? '';
  const memory = after('-m');
  const memoryMiB = Math.floor(parseInt(memory, 10) / (memory.endsWith('k') ? 1024 : 1)) || 1;
  const known = { name: after('-name').replace(/^guest=/, ''), cores: parseInt(after('-smp'), 10) || 1, memoryMiB };
  return { ...runFieldsOf(known), ha, image: null, disks: [], nics: [], sshKeys: [], manual: false };
}

/** Gives nothing if no guest runs there. The log knows a run by its own id, so that stands in for its instance's. */
export async function recoverRecord(folder: string, hasExecuted: boolean): Promise<RunRecord | undefined> {
  const pid = await findQemuIn(await realpath(folder));
  if (pid === undefined) return undefined;
  const parent = Number(/^PPid:\s*(\d+)/m.exec(await ofProcess(pid, 'status'))?.[1]);
  const hasWatchdog = (await ofProcess(parent, 'comm')).startsWith('watchdog');
  const run = basename(folder);
  return {
    run,
    instance: run,
    spec: await specOf(pid, hasWatchdog),
    salvaged: true,
    process: identify(pid),
    ...(hasWatchdog && { watchdog: identify(parent) }),
    ...(hasExecuted && { boot: { forwards: [] } }),
  };
}
