import { readFile } from 'node:fs/promises';
import { isAlive, isFromEarlierBoot, lastWords } from '#libs/runtime';
import type { RunFolder } from '../../../runs/run-folder';
import type { End } from '../../../runs/run-record';
import { tellsOfLock } from '../../../storage';

type Failed = Extract<End, { state: 'failed' }>;

/** QEMU starts a complaint with its own name and the whole option at fault, which bury the point. */
const PREAMBLE = /^qemu-system-\w+: (-[a-z]+ (\{.*\}|\S+): )?/;

const outputOf = (folder: RunFolder): Promise<string> => readFile(folder.file('output'), 'utf8').catch(() => '');

/** Whether the run's QEMU, which is gone, gave up as it opened a file that another process has locked. */
export async function wasLockedOut(folder: RunFolder): Promise<boolean> {
  const { spec, process, end, awaitsLock } = folder.record;
  // One that had loaded its memory, and waited with that, has died of something else.
  if (!process || end || awaitsLock || spec.incoming || folder.hasExecuted) return false;
  return tellsOfLock(await outputOf(folder));
}

/** Explains a run that is gone, though nobody ended it. Only the agent that spawned the process knows `signal`. */
export async function unexpectedEnd(folder: RunFolder, signal: NodeJS.Signals | null | undefined): Promise<Failed> {
  const { process, watchdog, listening, awaitsLock } = folder.record;
  const failed = (reason: string, booted = folder.hasExecuted): Failed => ({ state: 'failed', reason, booted });
  const wasWaiting = awaitsLock ? !process || isFromEarlierBoot(process) : await wasLockedOut(folder);
  if (wasWaiting) return { ...failed('its agent stopped while it waited for the lock on its disk'), awaitsLock: true };
  if (!process) return failed('its agent stopped while it was starting');
  // A migration's target does not wait for its mark to reach the disk, so a power cut may have lost it.
  if (isFromEarlierBoot(process)) return failed('its host restarted', folder.hasExecuted || listening !== undefined);
  const complaints = (await outputOf(folder))
    .split('\n')
    .map((line) => line.replace(PREAMBLE, ''))
    .filter((line) => !line.startsWith('warning:'))
    // A resume complains of a lock, and goes on once that has gone.
    .filter((line) => !(folder.hasExecuted && tellsOfLock(line)));
  const words = lastWords(complaints.join('\n'));
  if (signal) return failed(`QEMU was killed by ${signal}${words && `: ${words}`}`);
  if (words) return failed(`QEMU: ${words}`);
  if (watchdog && !isAlive(watchdog)) return failed('its host lost its lease');
  return failed('QEMU ended without a word; it may have been killed, or run out of memory');
}
