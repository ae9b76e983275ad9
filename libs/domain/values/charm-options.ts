// A charm's options, and the settings that a service gives them.
import { lookUp } from '../basics/dictionary';
import { refuse, type Refused } from '../basics/refusal';
import { jsonBytesOf, listNames } from '../basics/text';

export const OPTION_TYPES = ['string', 'int', 'float', 'boolean'] as const;

export type OptionValue = string | number | boolean;
export type Option = Readonly<{
  type: (typeof OPTION_TYPES)[number];
  default: OptionValue | null;
  description: string;
}>;
export type Options = Readonly<Record<string, Option>>;
export type OptionSettings = Readonly<Record<string, OptionValue>>;

/** Null resets an option. */
export type OptionChanges = Readonly<Record<string, OptionValue | null>>;

const MAX_SETTINGS_BYTES = 256 * 1024;

const EXPECTED = {
  string: 'text; in YAML or JSON, put it in quotes',
  int: 'a whole number',
  float: 'a number',
  boolean: 'true or false',
} as const;

export function isOfType(type: Option['type'], value: unknown): value is OptionValue {
  if (type === 'int') return Number.isSafeInteger(value);
  return type === 'float' ? Number.isFinite(value) : typeof value === type;
}

function fromText(type: Option['type'], text: string): OptionValue | undefined {
  if (type === 'string') return text;
  if (type === 'boolean')
    return /^(true|t|yes|on|1)$/i.test(text) || (/^(false|f|no|off|0)$/i.test(text) ? false : undefined);
  // A leading zero means octal to YAML 1.1 and nothing to others, so it is not guessed at.
  const form = type === 'int' ? /^[-+]?(0|[1-9]\d*)$/ : /^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
  return form.test(text) ? Number(text) : undefined;
}

/** All of the changes, or none. A refusal never quotes a value, which may be secret. */
export function changeSettings(
  options: Options,
  settings: OptionSettings,
  changes: OptionChanges,
): Readonly<{ settings: OptionSettings }> | Refused {
  const changed = new Map(Object.entries(settings));
  for (const [name, given] of Object.entries(changes)) {
    const option = lookUp(options, name);
    const known = Object.keys(options);
    if (!option)
      return refuse('invalid', `the charm has no such option; it has ${listNames(known) || 'none'}`, `config.${name}`);
    const value = typeof given === 'string' ? fromText(option.type, given) : given;
    if (value === null) changed.delete(name);
    else if (isOfType(option.type, value)) changed.set(name, value);
    else return refuse('invalid', `must be ${EXPECTED[option.type]}`, `config.${name}`);
  }
  return jsonBytesOf([...changed]) > MAX_SETTINGS_BYTES
    ? refuse('too-large', `a service's settings can have ${MAX_SETTINGS_BYTES / 1024} KiB in all`, 'config')
    : { settings: Object.fromEntries(changed) };
}

/** Those that are of the right type for an option. */
export const settingsThatFit = (options: Options, settings: OptionSettings): OptionSettings =>
  Object.fromEntries(
    Object.entries(settings).filter(([name, value]) => {
      const option = lookUp(options, name);
      return !!option && isOfType(option.type, value);
    }),
  );

/** Every option: its setting, else its default, else null. */
export function settingsInEffect(options: Options, settings: OptionSettings): OptionChanges {
  const set = settingsThatFit(options, settings);
  return Object.fromEntries(
    Object.entries(options).map(([name, option]) => [name, lookUp(set, name) ?? option.default]),
  );
}
