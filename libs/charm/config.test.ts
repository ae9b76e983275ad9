import { parseConfig } from './config';

const withDefault = (type: string, value: string) =>
  `options:\n  level:\n    type: ${type}\n    default: ${value}\n    description: A level\n`;
const defaultOf = (type: string, value: string) => parseConfig(Buffer.from(withDefault(type, value))).level?.default;

test.each(['true', 'no', 'On', '1.10', '0755', '1_000', '12:30', '1e3', '[a]', '.'])(
  'the string default %s is refused unless it is quoted',
  (value) => {
    expect(() => defaultOf('string', value)).toThrow(/^config\.yaml:4: .*put it in quotes/);
    expect(defaultOf('string', `"${value}"`)).toBe(value);
  },
);

test.each([
  ['float', '64', 64],
  ['boolean', 'yes', true],
  ['boolean', 'off', false],
  ['int', '0755', 493],
  ['int', '"8080"', 8080],
  ['float', "'0.5'", 0.5],
  ['boolean', '"False"', false],
  ['string', '2024-01-02', '2024-01-02'],
  ['string', '', null],
])('the %s default %s is %p', (type, value, expected) => {
  expect(defaultOf(type, value)).toBe(expected);
});

test.each([
  ['options.level.default: YAML does not read this as text', 'string', 'no'],
  ['options.level.default: must be a whole number', 'int', '9007199254740993'],
  ['options.level.default: has a NUL', 'string', '"a\\0"'],
  ['Unresolved tag', 'string', '!!binary aGk='],
  ['Unresolved tag', 'string', '!!python/name:os.system x'],
])('a refusal says "%s"', (cause, type, value) => {
  expect(() => defaultOf(type, value)).toThrow(`config.yaml:4: ${cause}`);
});

test('a file from Windows reads the same', () => {
  const text = withDefault('string', '|\n      é\n      b');
  const saved = `\uFEFF${text.replaceAll('\n', '\r\n')}`;
  for (const encoding of ['utf8', 'utf16le'] as const)
    expect(parseConfig(Buffer.from(saved, encoding)).level?.default).toBe('é\nb\n');
});

test('options can share fields, and be named as YAML or JavaScript would not expect', () => {
  const text = 'options:\n  on: &base {type: int, default: 1}\n  constructor: {<<: *base, default: 2}\n';
  expect(parseConfig(Buffer.from(text))).toEqual({
    on: { type: 'int', default: 1, description: '' },
    constructor: { type: 'int', default: 2, description: '' },
  });
});

test('of a key that is given twice the last counts, as in Juju, and a refusal points at that one', () => {
  const read = (last: string) =>
    parseConfig(
      Buffer.from(
        `options:\n  port: {type: boolean}\n  port:\n    type: int\n    default: 8080\n    default: ${last}\n`,
      ),
    );
  expect(read('9090')).toEqual({ port: { type: 'int', default: 9090, description: '' } });
  expect(() => read('many')).toThrow('config.yaml:6: options.port.default');
});

test.each([
  ['int', '!!int "80"', 80],
  ['float', '!!float "0.5"', 0.5],
  ['boolean', '!!bool "false"', false],
  ['string', '!!null ""', null],
  ['string', '!!str 1.10', '1.10'],
  ['string', "!!python/unicode 'x'", 'x'],
])('the %s default %s, as charm-tools and PyYAML write it, is %p', (type, value, expected) => {
  expect(defaultOf(type, value)).toBe(expected);
});
