// Files with one setting a line, as Proxmox and VMware write them.
import { type Place, quoted, refusalAt } from './machine';

export type Setting = Readonly<{ value: string; place: Place }>;

/** By key, in lower case. */
export type Settings = ReadonlyMap<string, Setting>;

/** `pattern` gives a line's key and value, and `form` shows it to the user. Of a repeated key, the last counts. */
export function parseSettings(lines: readonly string[], file: string, pattern: RegExp, form: string): Settings {
  const settings = new Map<string, Setting>();
  lines.forEach((untrimmed, index) => {
    const [line, place] = [untrimmed.trim(), { file, line: index + 1 }];
    if (line === '' || line.startsWith('#')) return;
    const [, key, value = ''] = pattern.exec(line) ?? [];
    if (key === undefined) throw refusalAt(place, `expected ${form}, not ${quoted(line)}`);
    settings.set(key.toLowerCase(), { value, place });
  });
  return settings;
}

/** The keys that match, with their numbers in order. */
export const keysLike = (settings: Settings, pattern: RegExp): string[] =>
  [...settings.keys()].filter((key) => pattern.test(key)).sort(new Intl.Collator('en', { numeric: true }).compare);
