// Postgres and nats-server write to a descriptor that they were given, and may outlive us. So a log is copied and emptied
// rather than renamed. Every writer appends, and goes on at the new end.
import { copyFileSync, statSync, truncateSync } from 'node:fs';
import { codeOf, type Logger, messageOf, pause, runUntilStopped, type Stoppable } from '#libs/runtime';

const LOG_LIMIT_BYTES = 16 << 20;
const CHECK_MS = 5000;

/** It blocks, so that this process logs nothing between the copy and the cut. */
function rotate(file: string): void {
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) <= LOG_LIMIT_BYTES) return;
  copyFileSync(file, `${file}.1`);
  truncateSync(file);
}

/** Keeps each file, and one older copy of it, to about the limit. */
export function rotateLogs(files: readonly string[], logger: Logger): Stoppable {
  const check = (): void => {
    for (const file of files) {
      try {
        rotate(file);
      } catch (error) {
        if (codeOf(error) !== 'ENOSPC') logger.warn({ file, cause: messageOf(error) }, 'cannot rotate a log');
      }
    }
  };
  return runUntilStopped(async (stopped) => {
    while (!stopped.aborted) {
      check();
      await pause(CHECK_MS, stopped);
    }
  });
}
