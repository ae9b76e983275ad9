// What the verbs share that wait for a group, a service or a drain.
import { setTimeout as sleep } from 'node:timers/promises';
import { pause, runUntilStopped } from '#libs/runtime';
import { flag, option } from './input/inputs';
import { parseDuration } from './input/values';
import type { Line } from './output/text';
import type { Session } from './session';

export type WaitOptions = Readonly<{ noWait?: boolean; timeoutMs: number | undefined }>;

export const WAIT_INPUTS = {
  noWait: flag('--no-wait', 'Do not wait for the work to finish'),
  timeoutMs: option('--timeout <seconds>', 'Stop waiting after this long, such as 90 or 10m', parseDuration('s')),
};

export const POLL_PAUSE_MS = 250;

type Poll<State> = Readonly<{
  /** What Ctrl-C says. */
  goesOn: string;
  timeoutMs: number | undefined;
  first: State | Promise<State>;
  next: (last: State) => Promise<State>;
  /** What is still awaited. With nothing, the wait is over. */
  progressOf: (state: State) => Line | undefined;
  spacingMs?: number;
}>;

/** Looks again and again, until nothing is awaited or the time is up, and gives what it saw last. */
export function poll<State>(session: Session, wait: Poll<State>): Promise<State> {
  const deadline = performance.now() + (wait.timeoutMs ?? Infinity);
  return session.waitFor(wait.goesOn, async () => {
    for (let state: State = await wait.first; ; state = await wait.next(state)) {
      const [progress, leftMs] = [wait.progressOf(state), deadline - performance.now()];
      if (progress === undefined || leftMs <= 0) return state;
      session.terminal.progress(progress, wait.spacingMs);
      await sleep(Math.min(POLL_PAUSE_MS, leftMs));
    }
  });
}

/** Calls `look` again and again, with a pause before each, until the answer comes. It must not throw. */
export function meanwhile<T>(
  answer: Promise<T>,
  pauseMs: number,
  look: (done: AbortSignal) => Promise<void>,
): Promise<T> {
  const looking = runUntilStopped(async (done) => {
    for (;;) {
      await pause(pauseMs, done);
      if (done.aborted) return;
      await look(done);
    }
  });
  return answer.finally(() => void looking.stop());
}
