import type { Logger } from 'pino';

export type { Logger };

/** JSON lines, written at once so that a crash loses none. `destination` is a path or a file descriptor. */
export async function createLogger(destination: string | number, level = 'info'): Promise<Logger> {
  // Loaded on demand, since the command line imports this library and must start fast.
  const { pino, destination: open, stdTimeFunctions } = (await import('pino')).default;
  return pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    open({ dest: destination, sync: true, mode: 0o600 }),
  );
}
