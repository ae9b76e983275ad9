/** Equality of JSON data, whatever the order of keys: Postgres does not keep it. */
export function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => isSame(Reflect.get(a, key), Object.hasOwn(b, key) ? Reflect.get(b, key) : undefined))
  );
}

/** The part of `wanted` that is not already so, or null if all of it is. */
export function differences<T extends object>(current: T, wanted: Partial<T>): Partial<T> | null {
  const now = new Map<string, unknown>(Object.entries(current));
  const changed = Object.entries(wanted).filter(([key, value]) => value !== undefined && !isSame(value, now.get(key)));
  return changed.length > 0 ? (Object.fromEntries(changed) as Partial<T>) : null;
}
