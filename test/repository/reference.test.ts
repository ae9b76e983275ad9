import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Program, ROOT } from '../support/program';

const read = (...parts: string[]) => readFileSync(join(ROOT, ...parts), 'utf8');
const variablesIn = (text: string) => [...new Set(text.match(/DROVER_[A-Z_]+/g))].sort();

test('the generated reference pages are up to date', async () => {
  const check = new Program([process.execPath, join(ROOT, 'scripts/reference/main.mjs'), '--check']);
  expect(await check.endsWithin(60_000)).toMatchObject({ status: 0, stderr: '' });
});

test('the settings reference has each environment variable that the programs name, and no other', () => {
  const sources = readdirSync(join(ROOT, 'apps'), { recursive: true, encoding: 'utf8' })
    .filter((file) => /(?<!\.test|\.testing)\.ts$/.test(file))
    .map((file) => read('apps', file));
  expect(variablesIn(read('docs/reference/settings.md'))).toEqual(variablesIn(sources.join('\n')));
});
