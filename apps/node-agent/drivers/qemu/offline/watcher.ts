// Guests outlive their agent, perhaps by weeks. Meanwhile a watcher keeps their logs short, and puts on record a guest
// that powers off, which a restart of the host would otherwise hide. It steers no guest, except to free one that the agent
// had frozen, or had stopped for the instant of a backup, and to reset one that has crashed.
//
// While the agent runs, the watcher is a shell that waits for a pipe to close, which the agent's death does too. The next
// agent ends it before it looks at any guest.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { helperPath, identify, isAlive, type Logger, type ProcessId, readJsonFile, writeJsonFile } from '#libs/runtime';
import { ConsoleLogs, GuestAgent } from '../../../guest-channel';
import { RunFolder } from '../../../runs/run-folder';
import { processIdSchema } from '../../../system/process';
import { goOnAfterInstant, isStoppedForBackup } from '../backups/instant';
import { resetIfCrashed } from '../guest/crashes';
import { Monitor } from '../monitor';
import { type HostFolders, LogTrimmer, TRIM_INTERVAL_MS } from '../trim-logs';

const MAIN = helperPath('watcher');

/** It sleeps through an ordinary restart of the agent. */
const WAIT = 'read -r _; [ -n "$(ls "$0/runs")" ] && sleep 10 && exec "$@"';

const recordIn = (dir: string): string => join(dir, 'stand-in.json');

const readId = (dir: string): Promise<ProcessId | undefined> =>
  readJsonFile(recordIn(dir), (value) => processIdSchema.parse(value)).catch(() => undefined);

export async function stopOfflineWatcher(dir: string): Promise<void> {
  const id = await readId(dir);
  try {
    if (id && isAlive(id)) process.kill(-id.pid, 'SIGKILL');
  } catch {
    // It has just ended by itself.
  }
}

/** Replaces any earlier one. Gives the function by which an agent that is stopping hands over. */
export async function startOfflineWatcher({ dir, sharedDir }: HostFolders): Promise<() => void> {
  await stopOfflineWatcher(dir);
  const args = ['-c', WAIT, dir, process.execPath, MAIN, dir, ...(sharedDir ? [sharedDir] : [])];
  const child = spawn('/bin/sh', args, { cwd: '/', detached: true, env: {}, stdio: ['pipe', 'ignore', 'ignore'] });
  await once(child, 'spawn');
  child.unref();
  if (child.stdin instanceof Socket) child.stdin.unref();
  await writeJsonFile(recordIn(dir), identify(child.pid ?? 0));
  return () => child.stdin.destroy();
}

async function lookAfter(folder: RunFolder): Promise<void> {
  const [monitor, agent] = [new Monitor(folder.path, () => undefined), new GuestAgent(folder.path)];
  try {
    if (isStoppedForBackup(folder.record)) await goOnAfterInstant(monitor);
    const state = await monitor.state();
    if (state === 'running') await agent.thawIfMarked();
    const end = state === 'shutdown' ? ({ state: 'exited' } as const) : await resetIfCrashed(folder, monitor, state);
    if (end && !folder.record.end) await folder.update({ end });
  } finally {
    monitor.close();
    agent.close('The watcher has had its look.');
  }
}

/** Returns when no guest is left, or it has been replaced. What fails in one round is tried in the next. */
export async function watchOffline(folders: HostFolders, logger: Logger): Promise<void> {
  const trimmer = new LogTrimmer(folders, new ConsoleLogs(), logger);
  while ((await readId(folders.dir))?.pid === process.pid) {
    const found = await RunFolder.findAll(folders.dir, logger);
    const runs = found.filter(({ record }) => record.process && isAlive(record.process));
    if (runs.length === 0) return;
    await Promise.allSettled([trimmer.trim(runs), ...runs.map(lookAfter)]);
    await sleep(TRIM_INTERVAL_MS);
  }
}
