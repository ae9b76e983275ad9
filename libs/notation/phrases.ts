const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

export function bytes(amount: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(amount, 1)) / 10), UNITS.length - 1);
  return `${Number((amount / 1024 ** power).toFixed(2))} ${UNITS[power] ?? ''}`;
}

export const mebibytes = (amountMiB: number): string => (amountMiB === 0 ? '0' : bytes(amountMiB * 2 ** 20));

/** In the largest unit of which there are at least two. */
export function age(since: string, now = Date.now()): string {
  const seconds = Math.max(0, (now - Date.parse(since)) / 1000);
  const units = [['d', 86_400] as const, ['h', 3600] as const, ['m', 60] as const];
  const [unit, length] = units.find(([, each]) => seconds >= 2 * each) ?? ['s', 1];
  return `${Math.floor(seconds / length)}${unit}`;
}

export const moment = (time: string): string => `${time} (${age(time)} ago)`;

export const keyValues = (entries: object): string =>
  Object.entries(entries)
    .map(([key, value]) => `${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(', ');

/** Such as `3 running, 1 held`. */
export const tally = (counts: Readonly<Record<string, number>>): string =>
  Object.entries(counts)
    .flatMap(([name, count]) => (count > 0 ? `${count} ${name}` : []))
    .join(', ');

/** The names of those that hold. */
export const marks = (conditions: Readonly<Record<string, boolean>>): string =>
  Object.keys(conditions)
    .filter((name) => conditions[name])
    .join(', ');

export const aside = (text: string): string => text && ` (${text})`;

/** Two places, or more where that would hide the leading digits of all of a column. */
export function formatFor(largest: number): (value: number) => string {
  const places = largest > 0 ? Math.min(9, Math.max(2, 2 - Math.floor(Math.log10(largest)))) : 2;
  const format = new Intl.NumberFormat('en', { minimumFractionDigits: places, maximumFractionDigits: places });
  return (value) => format.format(value);
}
