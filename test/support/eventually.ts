import { setTimeout as sleep } from 'node:timers/promises';
import { LIMIT_MS, within } from './limit';

/** Tries until it stops throwing. The limit only keeps a broken test from hanging: it asserts no speed. */
export async function eventually<T>(attempt: () => T | Promise<T>, limitMs = 60_000): Promise<T> {
  const began = performance.now();
  for (;;) {
    try {
      return await within(Promise.resolve(attempt()), () => 'one attempt', Math.max(limitMs, LIMIT_MS));
    } catch (error) {
      const waitedMs = performance.now() - began;
      if (waitedMs > limitMs) throw error;
      // Asking often through a long wait would take the processor from what is awaited.
      await sleep(Math.min(25 + waitedMs / 20, 250));
    }
  }
}
