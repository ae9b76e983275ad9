import { setTimeout as sleep } from 'node:timers/promises';

/** Tries until it stops throwing. The limit only keeps a broken test from hanging: it asserts no speed. */
export async function eventually<T>(attempt: () => T | Promise<T>, limitMs = 60_000): Promise<T> {
  const deadline = performance.now() + limitMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await sleep(25);
    }
  }
}
