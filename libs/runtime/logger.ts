import type { Level, Logger } from 'pino';
import { messageOf } from './failure';
import { escapeControls } from './text';

export type { Logger };

const MOST_HELD_BYTES = 1 << 20;

/**
 * JSON lines, written at once so that a crash loses none. `destination` is a path or a file descriptor. Lines that cannot
 * be written, as on a full disk, are held up to a limit and go out with a later one.
 */
export async function createLogger(destination: string | number, level = 'info'): Promise<Logger> {
  // Loaded on demand, since the command line imports this library and must start fast.
  const { pino, destination: open, stdTimeFunctions } = (await import('pino')).default;
  const stream = open({ dest: destination, sync: true, mode: 0o600, maxLength: MOST_HELD_BYTES });
  stream.on('error', () => undefined);
  // A line that is dropped does not try the held ones again.
  stream.on('drop', () => stream.write(''));
  return pino(
    {
      level,
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      hooks: { streamWrite: (line) => escapeControls(line, '\n') },
    },
    stream,
  );
}

/** A handler for a rejection that is only to be logged. */
export function logFailure(logger: Logger, what: string, level: Level = 'warn'): (error: unknown) => undefined {
  return (error) => {
    logger[level]({ cause: messageOf(error) }, what);
  };
}
