import { once } from 'node:events';
import { createLogger, Failure, type Logger, messageOf, type Stoppable, waitAtMost } from '#libs/runtime';

export type Say = (line: string) => void;

/** A part that waits on a frozen server must not keep the rest from stopping. */
const STOP_TIMEOUT_MS = 8000;

export const STDOUT = 1;
export const STDERR = 2;

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

const LOG_LEVELS = ['debug', 'info', 'warn', 'error'];

export function openLog(destination: string | number): Promise<Logger> {
  const level = process.env.DROVER_LOG_LEVEL ?? 'info';
  if (!LOG_LEVELS.includes(level)) throw new Failure(`DROVER_LOG_LEVEL must be one of ${LOG_LEVELS.join(', ')}.`);
  return createLogger(destination, level);
}

class Interrupted extends Error {}

/** The parts of a long-running command. They stop in reverse order, on a signal or a failure. */
export class Lifetime {
  private readonly parts: Stoppable[] = [];
  private readonly signalled = new AbortController();

  /** Runs `start`, and stays until a signal comes or the promise that `start` gave as `broken` resolves. */
  static async run(start: (lifetime: Lifetime) => Promise<Readonly<{ broken?: Promise<Error> }>>): Promise<void> {
    await Lifetime.during(async (lifetime) => {
      const { broken = new Promise<never>(() => undefined) } = await start(lifetime);
      throw await lifetime.unlessSignalled(broken);
    });
  }

  /** For work that ends by itself. Gives nothing if a signal ended it. */
  static async during<T>(work: (lifetime: Lifetime) => Promise<T>): Promise<T | undefined> {
    const lifetime = new Lifetime();
    const interrupt = (): void => lifetime.signalled.abort(new Interrupted());
    // Without this the process would end at once, and leave its servers running.
    const crash = (error: Error): void => lifetime.signalled.abort(error);
    for (const name of SIGNALS) process.on(name, interrupt);
    process.on('uncaughtException', crash);
    try {
      return await work(lifetime);
    } catch (error) {
      if (!(error instanceof Interrupted)) throw error;
      return undefined;
    } finally {
      await lifetime.stopAll();
      for (const name of SIGNALS) process.off(name, interrupt);
      process.off('uncaughtException', crash);
    }
  }

  get signal(): AbortSignal {
    return this.signalled.signal;
  }

  /** Ends the start-up, if a signal has come. */
  check(): void {
    this.signalled.signal.throwIfAborted();
  }

  /** For a wait that leaves nothing to clean up, such as for a server to answer: a signal cuts it short. */
  async unlessSignalled<T extends object>(work: Promise<T>): Promise<T> {
    const { signal } = this.signalled;
    const result = await Promise.race([work, signal.aborted ? undefined : once(signal, 'abort').then(() => undefined)]);
    if (result === undefined) throw signal.reason;
    return result;
  }

  keep<T extends Stoppable>(part: T): T {
    this.parts.push(part);
    this.check();
    return part;
  }

  private async stopAll(): Promise<void> {
    for (const part of this.parts.reverse()) {
      await waitAtMost(STOP_TIMEOUT_MS, part.stop()).catch((error: unknown) => {
        process.stderr.write(`drover: trouble while stopping: ${messageOf(error)}\n`);
      });
    }
  }
}
