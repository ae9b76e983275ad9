import { isOfType, type Option, OPTION_TYPES, type Options } from '#libs/domain';
import { Field, QUOTE_IT } from './field';

const WRONG_DEFAULT = {
  string: QUOTE_IT,
  int: 'must be a whole number',
  float: 'must be a number',
  boolean: 'must be true or false',
} as const;

function defaultOf(field: Field, type: Option['type']): Option['default'] {
  if (field.isBlank) return null;
  const value = type === 'string' ? field.value : field.unquoted;
  if (isOfType(type, value)) return value;
  throw field.fault(WRONG_DEFAULT[type]);
}

function optionOf(name: string, field: Field): Option {
  // It must be usable in NAME=VALUE, and as an argument of config-get.
  if (!/^[A-Za-z0-9][\w.-]{0,127}$/.test(name))
    throw field.fault(`an option's name must be up to 128 letters, digits, "-", "_" and ".", starting with no sign`);
  const type = field.at('type').oneOf(OPTION_TYPES);
  const description = field.at('description');
  return {
    type,
    default: defaultOf(field.at('default'), type),
    description: description.isBlank ? '' : description.text(),
  };
}

export function parseConfig(bytes: Buffer): Options {
  const options = Field.parse(bytes, 'config.yaml').at('options');
  if (options.value === undefined) throw options.fault('is required');
  return Object.fromEntries(options.entries().map(([name, field]) => [name, optionOf(name, field)]));
}
