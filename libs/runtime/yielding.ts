import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 10;

/** Goes through a list that may be long, and lets the rest of the process work every few milliseconds. */
export async function forEachYielding<T>(
  items: Iterable<T>,
  work: (item: T) => unknown,
  sliceMs = SLICE_MS,
): Promise<void> {
  let begun = performance.now();
  for (const item of items) {
    work(item);
    if (performance.now() - begun < sliceMs) continue;
    await nextTurn();
    begun = performance.now();
  }
}

export async function mapYielding<T, U>(items: Iterable<T>, work: (item: T) => U, sliceMs = SLICE_MS): Promise<U[]> {
  const results: U[] = [];
  await forEachYielding(items, (item) => results.push(work(item)), sliceMs);
  return results;
}
