// The flags and the rows of an instance's plain fields, made from the table in libs/instance-fields.
import type { ChangeInstanceRequest, CreateInstanceRequest, InstanceView } from '#libs/contract';
import { byField, FIELDS, type Kind, type Plain, PLAIN_FIELDS, type PlainField } from '#libs/instance-fields';
import { mebibytes, parseSizeMiB } from '#libs/notation';
import { commaList, type Input, option, type Parse, toggle } from '../core/input';
import { orNone, parseChoice, parseInteger, parseText } from '../core/input/values';

type InputsOf<Request extends Partial<Record<PlainField, unknown>>> = { [Name in PlainField]: Input<Request[Name]> };

/** Any other flag is its field's name in kebab case. */
const FLAGS: Partial<Record<PlainField, string>> = {
  cores: '-c, --cores <n>',
  memoryMiB: '-m, --memory <size>',
  diskMiB: '--disk-size <size>',
  cpu: '--cpu <model>',
  bootOrder: '--boot <list>',
  driver: '--driver <driver>',
  storage: '--storage <pool>',
  snapshotSchedule: '--snapshot-schedule <cron>',
  snapshotZone: '--snapshot-zone <zone>',
  role: '--role <role>',
  apart: '--apart <key>',
};

export const WHEN = {
  'any-time': '',
  'no-run': '. Stop it first',
  'next-boot': '',
  stopped: '. Stop it first',
  unbuilt: '. Only before it first gets a host',
};

/** A unit is for the value to give: `maxMemoryMiB` is `max-memory`. */
const kebab = (name: string): string => name.replace(/MiB$/, '').replace(/[A-Z]/g, '-$&').toLowerCase();

const SCALARS = {
  integer: ['n', parseInteger],
  count: ['n', parseInteger],
  size: ['size', parseSizeMiB],
  text: ['text', parseText],
} as const;

const either = (choices: readonly string[]): string => choices.join(', ').replace(/, (?=[^,]*$)/, ' or ');

function optionOf(name: PlainField, kind: Exclude<Kind, 'flag'>, more: string, isClearable = false): Input<unknown> {
  const { help } = FIELDS[name];
  const flags = (placeholder: string): string => FLAGS[name] ?? `--${kebab(name)} <${placeholder}>`;
  const single = (placeholder: string, parse: Parse<unknown>, choices = ''): Input<unknown> =>
    option(flags(placeholder), help + choices + more, isClearable ? orNone(parse) : parse);
  if (typeof kind === 'string') return single(SCALARS[kind][0], SCALARS[kind][1]);
  if (!('listOf' in kind)) return single('kind', parseChoice(kind), `: ${either(kind)}`);
  const choices = `${either(kind.listOf)}, with commas between`;
  return commaList(flags('list'), `${help}: ${choices}${more}`, parseChoice(kind.listOf));
}

export const CREATE_FLAGS = byField(PLAIN_FIELDS, (name) => {
  const { kind, help, default: value } = FIELDS[name];
  if (kind === 'flag') {
    return value
      ? toggle(`--no-${kebab(name)}`, `Do not ${help.replace(/./, (first) => first.toLowerCase())}`)
      : toggle(`--${kebab(name)}`, help);
  }
  const { defaultHelp = value === null ? '' : `${String(value)}${kind === 'size' ? 'M' : ''}` }: Plain = FIELDS[name];
  return optionOf(name, kind, defaultHelp && ` (default: ${defaultHelp})`);
}) as InputsOf<CreateInstanceRequest>;

export const SET_FLAGS = byField(PLAIN_FIELDS, (name) => {
  const { kind, help, changes, default: value } = FIELDS[name];
  if (kind === 'flag') return toggle(`--${kebab(name)}`, `${help}. Undo with --no-${kebab(name)}${WHEN[changes]}`);
  // A root disk always has a size once it has been given one.
  const isClearable = value === null && name !== 'diskMiB';
  return optionOf(name, kind, `${isClearable ? ". Use '' to clear it" : ''}${WHEN[changes]}`, isClearable);
}) as InputsOf<ChangeInstanceRequest>;

/** Whether each option is on, by the name of its flag. */
export const optionsOf = (instance: InstanceView): Record<string, boolean> =>
  Object.fromEntries(
    PLAIN_FIELDS.filter((name) => FIELDS[name].kind === 'flag').map((name) => [kebab(name), instance[name] === true]),
  );

/** A row for each plain field that is no option, but for those that the sheet words itself. */
export const rowsOf = (instance: InstanceView, worded: readonly PlainField[]): Record<string, string> =>
  Object.fromEntries(
    PLAIN_FIELDS.flatMap((name) => {
      const words = kebab(name).replaceAll('-', ' ');
      const { kind, label = words.replace(/./, (first) => first.toUpperCase()) }: Plain = FIELDS[name];
      const value = instance[name];
      if (kind === 'flag' || value === null || worded.includes(name)) return [];
      return [[label, kind === 'size' ? mebibytes(Number(value)) : [value].flat().join(', ')]];
    }),
  );
