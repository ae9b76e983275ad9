/** Equality of JSON data, whatever the order of keys: Postgres does not keep it. */
export function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  const others = new Map(Object.entries(b));
  const entries = Object.entries(a);
  return entries.length === others.size && entries.every(([key, value]) => isSame(value, others.get(key)));
}

/** The part of `wanted` that is not already so, or null if all of it is. */
export function differences<T extends object>(current: T, wanted: Partial<T>): Partial<T> | null {
  const now = new Map<string, unknown>(Object.entries(current));
  const changed = Object.entries(wanted).filter(([key, value]) => value !== undefined && !isSame(value, now.get(key)));
  return changed.length > 0 ? (Object.fromEntries(changed) as Partial<T>) : null;
}
