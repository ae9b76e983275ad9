// The real scripts under this machine's /bin/sh, between the agent's own renderer and its reader of effects.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { formatPorts, type HookContext } from '#libs/domain';
import { hookContextSchema, renderContext } from '../../apps/node-agent/hooks/context';
import { AWKWARD, contextOf } from '../../apps/node-agent/hooks/context.testing';
import { type Effects, readEffects } from '../../apps/node-agent/hooks/effects';
import { TOOLS_FOLDER } from '../../apps/node-agent/hooks/toolbox';
import { type Case, testCases } from './cases.testing';

type ToolCase = Case &
  Readonly<{ context: Partial<HookContext>; argv: string[]; expected: Readonly<Record<string, unknown>> }>;

const root = mkdtempSync(join(tmpdir(), 'drover-tools-'));
afterAll(() => rmSync(root, { recursive: true }));

const parseYaml = (text: string): unknown => parse(text, { version: '1.1' });

class Hook {
  readonly context: HookContext;
  private readonly folder = mkdtempSync(join(root, 'hook-'));

  constructor(given: Partial<HookContext>) {
    this.context = hookContextSchema.parse(contextOf(given));
    for (const [name, content] of renderContext(this.context)) {
      const path = join(this.folder, 'context', name);
      mkdirSync(content === null ? path : dirname(path), { recursive: true });
      if (content !== null) writeFileSync(path, content);
    }
    writeFileSync(join(this.folder, 'effects'), '');
  }

  call(...argv: string[]): Readonly<{ status: number | null; stdout: string; stderr: string }> {
    const env = { DROVER_HOOK: this.folder, PATH: `${join(TOOLS_FOLDER, 'bin')}:${process.env.PATH}` };
    const script = '. context/environment; exec "$@"';
    return spawnSync('/bin/sh', ['-c', script, 'sh', ...argv], { cwd: this.folder, env, encoding: 'utf8' });
  }

  read(file: string): string {
    return readFileSync(join(this.folder, file), 'utf8');
  }

  effects(): Effects {
    const reading = readEffects(Buffer.from(this.read('effects')));
    if ('fault' in reading) throw new Error(reading.fault);
    return reading.effects;
  }

  ownSettings(): object {
    const { settings: changes = [] } = this.effects();
    const tables = this.context.relations.map(({ id, settings }) => {
      const table = new Map(Object.entries(settings[this.context.unit] ?? {}));
      for (const { relation, key, value } of changes) if (relation === id) table.set(key, value);
      return [id, Object.fromEntries([...table].filter(([, value]) => value !== ''))];
    });
    return Object.fromEntries(tables);
  }
}

testCases<ToolCase>('hook-tools.json', ({ context, argv, expected }) => {
  const hook = new Hook(context);
  const { status, stdout, stderr } = hook.call(...argv);
  const looks: Record<string, () => unknown> = {
    exitCode: () => status,
    stdout: () => stdout,
    stdoutJson: () => JSON.parse(stdout),
    stdoutYaml: () => parseYaml(stdout),
    ownSettings: () => hook.ownSettings(),
    openPorts: () => hook.effects().ports?.map(formatPorts),
    files: () => Object.fromEntries(Object.keys(expected.files ?? {}).map((file) => [file, hook.read(file)])),
    log: () => ({ .../^(?<level>\S+) (?<message>.*)\n$/.exec(hook.read('log'))?.groups }),
    status: () => hook.effects().workload,
  };
  expect(Object.fromEntries(Object.keys(expected).map((what) => [what, looks[what]?.()]))).toEqual(expected);
  expect(stderr).toMatch(status === 0 ? /^$/ : new RegExp(`^${argv[0]}: .+\n$`));
});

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
