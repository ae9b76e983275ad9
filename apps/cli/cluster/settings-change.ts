import type { SettingsRequest, SettingsView } from '#libs/contract';
import { parseSizeMiB, UsageError } from '#libs/notation';
import { parseBoolean, parseDuration, parseInteger } from '../core/input/values';

/** Each setting by the name that `set` takes, such as `prices.coreHour`. */
export const flatten = (tree: object): [string, unknown][] =>
  Object.entries(tree).flatMap(([key, value]: [string, unknown]): [string, unknown][] =>
    typeof value === 'object' && value !== null
      ? flatten(value).map(([inner, leaf]) => [`${key}.${inner}`, leaf])
      : [[key, value]],
  );

/** The cluster's own settings say which keys exist and what type each has, so a new setting needs nothing here. */
export function settingsChange(current: SettingsView, given: readonly (readonly [string, string])[]): SettingsRequest {
  const known = flatten(current);
  const change: Record<string, unknown> = {};
  for (const [typed, text] of given) {
    const [key, present] = known.find(([name]) => isCalled(name, typed)) ?? [];
    if (key === undefined) {
      throw new UsageError(`There is no setting "${typed}". There are ${known.map(([name]) => name).join(', ')}.`);
    }
    const [group = key, member] = key.split('.');
    const value = parseSetting(key, present, text);
    change[group] = member ? Object.assign({}, change[group], { [member]: value }) : value;
  }
  return change;
}

/** A member of a group needs no more than its own name. */
const isCalled = (key: string, typed: string): boolean =>
  `.${key}`.toLowerCase().endsWith(`.${typed.replaceAll('-', '').toLowerCase()}`);

function parsePrice(text: string): string {
  if (/^\d*\.?\d+$/.test(text)) return text.replace(/^\./, '0.');
  throw new UsageError('Expected a number such as 0.02, with no sign, comma or currency.');
}

function parseSetting(key: string, present: unknown, text: string): unknown {
  try {
    if (typeof present === 'boolean') return parseBoolean(text);
    if (key === 'prices.currency') return text.toUpperCase();
    if (key.startsWith('prices.')) return parsePrice(text);
    if (typeof present !== 'number') return text;
    if (key.endsWith('Ms')) return parseDuration('ms')(text);
    return key.endsWith('MiB') ? parseSizeMiB(text) : parseInteger(text);
  } catch (error) {
    throw error instanceof UsageError ? new UsageError(`${key} cannot be "${text}". ${error.message}`) : error;
  }
}
