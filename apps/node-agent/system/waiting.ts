import { type Logger, messageOf } from '#libs/runtime';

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
      .catch((error: unknown) => logger.warn({ cause: messageOf(error) }, `cannot ${task}`))
      .then(() => timer?.refresh());
  let timer: NodeJS.Timeout | undefined = setTimeout(round, intervalMs);
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
