import { type EventEmitter, once as nextEvent } from 'node:events';

/** Less than a test's own limit, so that a hang fails with the name of what was awaited. It asserts no speed. */
export const LIMIT_MS = 180_000;

/** Rejects if the promise has not settled in time. `awaited` is called only then, so it can quote the latest output. */
export function within<T>(promise: Promise<T>, awaited: () => string, limitMs = LIMIT_MS): Promise<T> {
  // Made here, so that its stack names the line that waited.
  const late = new Error();
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(Object.assign(late, { message: `waited ${limitMs / 1000} s for ${awaited()}` }));
    const timer = setTimeout(giveUp, limitMs).unref();
    void promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Node's `once`, with the limit. */
export const once = (emitter: EventEmitter, event: string): Promise<any[]> =>
  within(nextEvent(emitter, event), () => `the event "${event}"`);
