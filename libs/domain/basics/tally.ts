/** Adds to a count. One that comes to nothing is dropped, so that two tallies of the same things are equal. */
export function count<Key>(counts: Map<Key, number>, key: Key, amount: number): void {
  const total = (counts.get(key) ?? 0) + amount;
  if (total === 0) counts.delete(key);
  else counts.set(key, total);
}
