const LABEL = '[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?';

export const MAX_NAME_LENGTH = 63;

/** A host name. It has no empty part, so it is also safe as a file name and as the end of a NATS subject. */
export const NAME_PATTERN = new RegExp(`^${LABEL}(?:\\.${LABEL})*$`);

export const isName = (text: string): boolean => text.length <= MAX_NAME_LENGTH && NAME_PATTERN.test(text);

/** Postgres stores neither NUL nor half of a surrogate pair. */
const isStorable = (text: string): boolean => text.isWellFormed() && !text.includes('\0');

export const makeStorable = (text: string): string => text.toWellFormed().replaceAll('\0', '\uFFFD');

/** The path to a string or key in `value` that cannot be stored, if there is one. */
export function findUnstorable(value: unknown): string[] | undefined {
  if (typeof value === 'string') return isStorable(value) ? undefined : [];
  if (typeof value !== 'object' || value === null) return undefined;
  for (const key of Object.keys(value)) {
    if (!isStorable(key)) return [makeStorable(key)];
    const path = findUnstorable(Reflect.get(value, key));
    if (path) return [key, ...path];
  }
  return undefined;
}

export const bytesOf = (text: string): number => new TextEncoder().encode(text).length;

export const jsonBytesOf = (value: object): number => bytesOf(JSON.stringify(value));

export const describeMs = (ms: number): string => (ms < 1000 ? `${ms} ms` : `${ms / 1000} s`);

const NAMES_LISTED = 5;

export const listNames = (names: readonly string[], most = NAMES_LISTED): string =>
  names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');

export const firstRepeat = (items: readonly string[]): string | undefined =>
  items.find((item, index) => items.indexOf(item) !== index);

/** The number that a file has in quotes. A comma is refused, as it may part thousands or mark a fraction. */
export const numberIn = (text: string): number | undefined =>
  /^\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*$|^0[xo][\da-f]+$/i.test(text) ? Number(text) : undefined;

/** The same for true and false, in any of YAML's words for them. */
export function flagIn(text: string): boolean | undefined {
  const word = text.trim().toLowerCase();
  return ['true', 'yes', 'on'].includes(word) || (['false', 'no', 'off'].includes(word) ? false : undefined);
}
