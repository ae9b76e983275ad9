import { parseDocument } from '#libs/document';

const read = (text: string | Buffer) => parseDocument(Buffer.from(text), 'f');

const TEXT = 'size: 3\nTemplate:\n  nics:\n    - network: a\n    - mac: m\n      network: b\n  run: |\n    x\n    y\n';
const FIELDS = { size: 3, Template: { nics: [{ network: 'a' }, { mac: 'm', network: 'b' }], run: 'x\ny\n' } };

test.each([
  ['a byte order mark', `\ufeff${TEXT}`],
  ['UTF-16 and CRLF', Buffer.from(`\ufeff${TEXT.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['CR alone', TEXT.replaceAll('\n', '\r')],
  ['blank lines and document marks', `\n\n---\n${TEXT}---\n\n`],
  ['JSON indented with tabs', JSON.stringify(FIELDS, null, '\t')],
])('a file with %s reads the same', (_name, text) => {
  expect(read(text).fields).toEqual(FIELDS);
});

test('aliases and merges are written out', () => {
  expect(read('a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}').fields.b).toEqual({ p: 1, q: 3 });
});

const bomb = Array.from(
  { length: 12 },
  (_, n) =>
    `k${n}: &a${n} [${Array(9)
      .fill(n ? `*a${n - 1}` : 'x')
      .join()}]`,
);

test.each([
  ['# nothing\n', 'f: it is empty'],
  ['- a', 'f:1: expected fields'],
  ['a:\n\tb: 1', 'f:2: YAML is indented with spaces'],
  ['a:\n  b: 1\n  "b": 2', 'f:3: b is given twice'],
  ['{"a": 1,\n"a": 2}', 'f:2: a is given twice'],
  ['a:\u00a01\nb: 2', 'f:1: expected `name: value`, with a plain space'],
  ['a: 1\n---\na: 2', 'f:2: a second document'],
  ['a: 1\nb: .inf', 'f:2: .inf is not a finite number'],
  ['a: 1\nb: !secret x', 'f:2: Unresolved tag'],
  ['a: 1\nb: {{ size }}', 'f:2: a key must be plain text'],
  ['a: 1\nb: *c', 'f:2: *c names no anchor'],
  ['a: &a\n  - *a', 'f:2: *a is inside what it stands for'],
  [bomb.join('\n'), 'f: its aliases repeat too much'],
  [`a: &a ${'x'.repeat(400_000)}\nb: [*a, *a]`, 'f: as JSON it is larger than 1 MiB'],
  [Buffer.from('a: caf\xe9', 'latin1'), 'f: it is not UTF-8 or UTF-16'],
])('bad file %# is refused with its cause', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test.each([
  ['size', 'f:1'],
  ['template.nics[1].network', 'f:6'],
  ['template.nics[1].address', 'f:5'],
  ['template.image', 'f:2'],
  ['labels.a.b', 'f:12'],
  ['sizes', 'f'],
])('%s is at %s', (field, place) => {
  expect(read(`${TEXT}labels:\n  a: x\n  a.b: y`).placeOf(field)).toBe(place);
});
