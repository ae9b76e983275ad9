import { readFile } from 'node:fs/promises';
import { isAlive, isFromEarlierBoot, lastWords } from '#libs/runtime';
import type { RunFolder } from '../../../runs/run-folder';
import type { End } from '../../../runs/run-record';

type Failed = Extract<End, { state: 'failed' }>;

/** QEMU starts a complaint with its own name and the whole option at fault, which bury the point. */
const PREAMBLE = /^qemu-system-\w+: (-[a-z]+ (\{.*\}|\S+): )?/;

/** Explains a run that is gone, though nobody ended it. Only the agent that spawned the process knows `signal`. */
export async function unexpectedEnd(folder: RunFolder, signal: NodeJS.Signals | null | undefined): Promise<Failed> {
  const { process, watchdog, listening } = folder.record;
  const failed = (reason: string, booted = folder.hasExecuted): Failed => ({ state: 'failed', reason, booted });
  if (!process) return failed('its agent stopped while it was starting');
  // A migration's target does not wait for its mark to reach the disk, so a power cut may have lost it.
  if (isFromEarlierBoot(process)) return failed('its host restarted', folder.hasExecuted || listening !== undefined);
  const complaints = (await readFile(folder.file('output'), 'utf8').catch(() => ''))
    .split('\n')
    .map((line) => line.replace(PREAMBLE, ''))
    .filter((line) => !line.startsWith('warning:'));
  const words = lastWords(complaints.join('\n'));
  if (signal) return failed(`QEMU was killed by ${signal}${words && `: ${words}`}`);
  if (words) return failed(`QEMU: ${words}`);
  if (watchdog && !isAlive(watchdog)) return failed('its host lost its lease');
  return failed('QEMU ended without a word; it may have been killed, or run out of memory');
}
