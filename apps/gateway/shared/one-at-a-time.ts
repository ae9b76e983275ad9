import { setImmediate as nextTurn } from 'node:timers/promises';

/** Runs one piece of work at a time, and lets other requests in between them. */
export function oneAtATime(): <T>(work: () => T | Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const result = last.then(work);
    last = result.catch(() => undefined).then(() => nextTurn());
    return result;
  };
}
