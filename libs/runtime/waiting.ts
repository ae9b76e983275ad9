import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, Failure, messageOf } from './failure';
import { logFailure, type Logger } from './logger';

/** Sleeps, but no longer than until the signal. */
export const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => undefined);

export type Stoppable = Readonly<{ stop(): Promise<void> }>;

/** Starts work that goes on until its signal. `stop` gives that signal, and waits for the work to end. */
export function runUntilStopped(work: (stopped: AbortSignal) => Promise<unknown>): Stoppable {
  const stopping = new AbortController();
  const running = work(stopping.signal);
  return {
    async stop() {
      stopping.abort();
      await running;
    },
  };
}

/** A sleep that others can cut short. A ring that comes while nobody sleeps cuts the next sleep short. */
export class Alarm {
  private wake = (): void => undefined;
  private rung = this.arm();

  ring(): void {
    this.wake();
  }

  async sleep(ms: number): Promise<void> {
    const timer = setTimeout(this.wake, ms);
    await this.rung;
    clearTimeout(timer);
    this.rung = this.arm();
  }

  private arm(): Promise<void> {
    return new Promise((resolve) => (this.wake = resolve));
  }
}

/** Waits for the work or for the time to pass, and says whether the work was first. It goes on either way. */
export function waitAtMost(ms: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => (timer = setTimeout(resolve, ms, false)));
  return Promise.race([work.then(() => true), late]).finally(() => clearTimeout(timer));
}

/** Stops waiting for work that may not heed the signal itself. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(new Error('aborted', { cause: signal.reason }));
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Each round is timed from the end of the last, so that none pile up on storage that hangs. Gives what stops it. */
export function repeat(task: string, intervalMs: number, logger: Logger, work: () => Promise<void>): () => void {
  const round = (): void =>
    void work()
      .catch(logFailure(logger, `cannot ${task}`))
      .then(() => timer?.refresh());
  let timer: NodeJS.Timeout | undefined = setTimeout(round, intervalMs);
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}

const CONNECT_TIMEOUT_MS = 30_000;

/** Credentials that Postgres or NATS turned down, or a database that is not there. Waiting will not mend these. */
const HOPELESS = /^(28...|3D000|AUTHORIZATION_VIOLATION|ERR_INVALID_URL)$/;

/** Nor will it mend a certificate from another authority, or for another name. */
const UNTRUSTED = /^(UNABLE_TO_VERIFY_LEAF_SIGNATURE|\w*SELF_SIGNED_CERT\w*|ERR_TLS_CERT_ALTNAME_INVALID)$/;

export class CannotConnect extends Failure {
  constructor(
    readonly server: 'NATS' | 'Postgres',
    cause: string,
  ) {
    super(`Cannot connect to ${server}: ${cause}`);
  }
}

/** Machines start their programs in any order, so a server that is not there yet is waited for, for a while. */
export async function connectWithRetry<T>(
  server: CannotConnect['server'],
  logger: Logger,
  connect: () => Promise<T>,
): Promise<T> {
  const deadline = performance.now() + CONNECT_TIMEOUT_MS;
  for (let attempt = 0; ; attempt++) {
    try {
      return await connect();
    } catch (error) {
      const cause = messageOf(error) || codeOf(error);
      if ([HOPELESS, UNTRUSTED].some((codes) => codes.test(codeOf(error) ?? '')) || performance.now() > deadline) {
        throw new CannotConnect(server, cause ?? 'no reason given');
      }
      if (attempt === 0) logger.warn({ cause }, `waiting for ${server}`);
      await sleep(250);
    }
  }
}
