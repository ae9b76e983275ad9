// Files with one setting a line, as Proxmox and VMware write them.
import { bounded, type Place, quoted, refusalAt } from './machine';

/** Proxmox keeps a VM's notes and SSH keys on one line each. */
const MAX_LINE_LENGTH = 128 * 1024;

export type Setting = Readonly<{ value: string; place: Place }>;

/** By key, in lower case. */
export type Settings = ReadonlyMap<string, Setting>;

/** `pattern` gives a line's key and value, and `form` shows it to the user. Of a repeated key, the last counts. */
export function parseSettings(lines: readonly string[], file: string, pattern: RegExp, form: string): Settings {
  const settings = new Map<string, Setting>();
  lines.forEach((untrimmed, index) => {
    const [line, place] = [untrimmed.trim(), { file, line: index + 1 }];
    if (line === '' || line.startsWith('#')) return;
    if (line.length > MAX_LINE_LENGTH) throw refusalAt(place, `the line has over ${MAX_LINE_LENGTH} characters`);
    const [, key, value = ''] = pattern.exec(line) ?? [];
    if (key === undefined) throw refusalAt(place, `expected ${form}, not ${quoted(line)}`);
    settings.set(key.toLowerCase(), { value: value.trim(), place });
  });
  return settings;
}

/** The keys that match, with their numbers in order. */
export function keysLike(settings: Settings, pattern: RegExp): string[] {
  const found = [...settings].filter(([key]) => pattern.test(key));
  const [, last] = found.at(-1) ?? [];
  if (last) bounded(found, 'devices of one kind', last.place);
  return found.map(([key]) => key).sort(new Intl.Collator('en', { numeric: true }).compare);
}
