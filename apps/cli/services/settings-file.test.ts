import { parseDocument } from '#libs/document';
import { settingsIn } from './settings-file';

function read(text: string): object {
  const settings = settingsIn(parseDocument(Buffer.from(text), 'f.yaml', 'as-typed'), 'blog');
  return Object.fromEntries(settings.map(({ name, value }) => [name, value]));
}

test.each(['true', 'no', '1.10', '0755', '0x1F', '1e3', '.inf', '12345678901234567890', '2020-01-01', '12:30'])(
  '%s stays as it was typed, bare or quoted, in either version of YAML',
  (text) => {
    for (const start of ['', '%YAML 1.1\n---\n'])
      expect(read(`${start}a: &x ${text}\nb: "${text}"\nc: *x`)).toEqual({ a: text, b: text, c: text });
  },
);

test('only a bare null resets', () => {
  expect(read('a: null\nb: ~\nc: "null"\nd: ""')).toEqual({ a: null, b: null, c: 'null', d: '' });
});

test("settings may stand under their service's name, which an option may share", () => {
  expect(read('db: {a: 1}\nblog: {a: 2}')).toEqual({ a: '2' });
  expect(read('blog: 2')).toEqual({ blog: '2' });
});

test.each([
  ['a: 1\ncolour: #fff', 'f.yaml:2: colour has no value'],
  ['db:\n  a: 1', 'f.yaml:1: it has settings for db, and none for blog'],
  ['blog:\n  a: [1, 2]', 'f.yaml:2: a must be one value'],
])('%j is refused', (text, message) => expect(() => read(text)).toThrow(message));
