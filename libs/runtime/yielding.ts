import { setImmediate as nextTurn } from 'node:timers/promises';

const TURN_MS = 10;

/** Goes through a list that may be long, and lets the rest of the process work every few milliseconds. */
export async function eachInTurns<T>(items: Iterable<T>, work: (item: T) => unknown, turnMs = TURN_MS): Promise<void> {
  let begun = performance.now();
  for (const item of items) {
    work(item);
    if (performance.now() - begun < turnMs) continue;
    await nextTurn();
    begun = performance.now();
  }
}

export async function mapInTurns<T, U>(items: Iterable<T>, work: (item: T) => U, turnMs = TURN_MS): Promise<U[]> {
  const results: U[] = [];
  await eachInTurns(items, (item) => results.push(work(item)), turnMs);
  return results;
}
