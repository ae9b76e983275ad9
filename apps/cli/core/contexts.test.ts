import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { editContexts, nameFor, readContexts } from './contexts';

test('a second cluster on a host does not take the name of the first', () => {
  const saved = { current: null, contexts: [{ name: 'lab', url: 'https://lab:7470', token: 'a' }] };
  expect(nameFor(saved, 'https://lab:7470')).toBe('lab');
  expect(nameFor(saved, 'https://lab:7471')).toBe('lab:7471');
});

test('logins at the same time are all kept', async () => {
  const env = { XDG_CONFIG_HOME: mkdtempSync(join(tmpdir(), 'drover-config-')) };
  const names = [...'abcdef'];
  const add = (name: string) =>
    editContexts(env, ({ contexts }) => ({ current: name, contexts: [...contexts, { name, url: 'u', token: 't' }] }));
  await Promise.all(names.map(add));
  expect((await readContexts(env)).contexts.map(({ name }) => name).sort()).toEqual(names);
  rmSync(env.XDG_CONFIG_HOME, { recursive: true });
});
