import { AWKWARD } from './context.testing';
import { Hook, parseYaml } from './tools.testing';

const related = (own: Record<string, string>): Hook =>
  new Hook({ relations: [{ id: 1, name: 'db', members: [], settings: { 'u/0': own } }], relationId: 1 });

test.each(['plain', 'all', '..', '../../x', '__proto__', '-r', '<<', 'é'.repeat(256), AWKWARD])(
  'the key %# and its value are read and set byte for byte',
  (key) => {
    const hook = related({ [key]: AWKWARD });
    const expectToRead = (value: string): void => {
      const get = (format: string, what: string): string =>
        hook.call('relation-get', `--format=${format}`, '--', what, 'u/0').stdout;
      expect([get('smart', key), JSON.parse(get('json', key)), parseYaml(get('yaml', key))]) //
        .toEqual([`${value}\n`, value, value]);
      for (const table of [JSON.parse(get('json', '-')), parseYaml(get('smart', '-'))])
        expect(Object.entries(table)).toEqual([[key, value]]);
    };
    expectToRead(AWKWARD);
    hook.call('relation-set', '--', `${key}=first`, `${key}=\n=${AWKWARD}`);
    expectToRead(`\n=${AWKWARD}`);
    expect(hook.effects()).toEqual({ settings: [{ relation: 1, key, value: `\n=${AWKWARD}` }] });
  },
);

test('a hook reads back what it has added and deleted', () => {
  const hook = related({ a: '1', b: '2' });
  const get = (key: string): unknown => JSON.parse(hook.call('relation-get', '--format', 'json', key, 'u/0').stdout);
  hook.call('relation-set', 'a=', 'c=3');
  expect([get('-'), get('a')]).toEqual([{ b: '2', c: '3' }, null]);
  hook.call('relation-set', 'b=', 'c=');
  expect(get('-')).toEqual({});
});

test('options keep their types', () => {
  const hook = new Hook({ config: { ratio: 2, count: 2, word: 'yes' }, floats: ['ratio'] });
  expect(hook.call('config-get', '--format', 'json').stdout).toBe('{"count":2,"ratio":2.0,"word":"yes"}\n');
  expect(hook.call('config-get').stdout).toBe('count: 2\nratio: 2.0\nword: "yes"\n');
});

test('a port can be opened and closed again, and not as part of an open range', () => {
  const hook = new Hook({ openPorts: ['100-200/tcp'] });
  const calls = ['open-port 150', 'close-port 150', 'open-port 150/UDP', 'open-port 150/udp', 'close-port 100-200'];
  expect(calls.map((line) => hook.call(...line.split(' ')).status)).toEqual([1, 1, 0, 0, 0]);
  expect(hook.call('opened-ports', '--format', 'json').stdout).toBe('["150/udp"]\n');
});
