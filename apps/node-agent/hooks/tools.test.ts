import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { AWKWARD } from './context.testing';
import { TOOLS_FOLDER } from './tools-archive';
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

test('every tool gives its usage, and relation-set offers charm-helpers no flag that it lacks', () => {
  const hook = new Hook({});
  for (const tool of readdirSync(join(TOOLS_FOLDER, 'bin')))
    expect(hook.call(tool, '--help')).toMatchObject({ status: 0, stdout: expect.stringContaining(`Usage: ${tool}`) });
  expect(hook.call('relation-set', '-h').stdout).toBe('Usage: relation-set [-r ID] KEY=VALUE...\n');
});

test('the tools take each call that charm-helpers makes of them', () => {
  const settings = { 'u/0': {}, 'db/1': { user: 'me' } };
  const hook = new Hook({ config: { a: null }, relations: [{ id: 1, name: 'db', members: ['db/1'], settings }] });
  const answers = {
    'config-get --all --format=json': '{"a":null}\n',
    'config-get a --format=json': 'null\n',
    'relation-ids --format=json db': '["db:1"]\n',
    'relation-list --format=json -r db:1': '["db/1"]\n',
    'relation-get --format=json -r db:1 - db/1': '{"user":"me"}\n',
    'relation-set -r db:1 a=1 b=': '',
    'unit-get --format=json private-address': '""\n',
    'open-port 80-81/TCP': '',
    'opened-ports --format=json': '["80-81/tcp"]\n',
    'close-port 80-81/TCP': '',
  };
  for (const [line, stdout] of Object.entries(answers))
    expect([line, hook.call(...line.split(' '))]).toMatchObject([line, { status: 0, stdout }]);
  hook.call('juju-log', '-l', 'DEBUG', '-- starting --');
  hook.call('status-set', 'active', '');
  expect([hook.read('log'), hook.effects().workload]).toEqual([
    'DEBUG -- starting --\n',
    { state: 'active', message: '' },
  ]);
});
