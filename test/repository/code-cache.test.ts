import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Program, ROOT } from '../support/program';

/** Also tells whether Node.js read the module's source, which it does not when the pack serves it. */
const MAIN = `
  require(${JSON.stringify(join(ROOT, 'bin', 'code-cache.js'))}).useCodeCache('test');
  const fs = require('node:fs');
  const { readFileSync } = fs;
  let from = 'pack';
  fs.readFileSync = (file, ...rest) => (/word/.test(file) && (from = 'source'), readFileSync(file, ...rest));
  Promise.resolve(require('./word')).then((word) => console.log(word, 'from', from));`;

let folder: string;
const packs = () => join(folder, 'drover', 'code');
const pack = () => join(packs(), fs.readdirSync(packs())[0]);

function write(name: string, text: string): void {
  fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
  fs.writeFileSync(join(folder, name), text);
}

async function run(env: NodeJS.ProcessEnv = {}): Promise<string> {
  const options = { env: { XDG_CACHE_HOME: folder, NODE_DISABLE_COMPILE_CACHE: '', ...env } };
  const outcome = await new Program([process.execPath, join(folder, 'main.js')], options).ended;
  expect(outcome).toMatchObject({ status: 0, stderr: '' });
  return outcome.stdout.trim();
}

beforeEach(async () => {
  folder = fs.mkdtempSync(join(tmpdir(), 'drover-code-'));
  fs.mkdirSync(join(folder, 'drover'));
  write('main.js', MAIN);
  write('word.js', 'module.exports = "one"');
  expect(await run()).toBe('one from source');
});
afterEach(() => fs.rmSync(folder, { recursive: true }));

test('a module comes from the pack until its file changes or moves', async () => {
  const { ino } = fs.statSync(pack());
  expect(await run()).toBe('one from pack');
  expect(fs.statSync(pack()).ino).toBe(ino);

  write('word.js', 'module.exports = "two"');
  expect([await run(), await run()]).toEqual(['two from source', 'two from pack']);

  fs.rmSync(join(folder, 'word.js'));
  write('word/index.js', 'module.exports = "six"');
  expect([await run(), await run()]).toEqual(['six from source', 'six from pack']);
});

test('nothing is saved under flags that the next start would not have', async () => {
  write('word.js', 'require("node:v8").setFlagsFromString("--heap-growing-percent=60"); module.exports = "two"');
  expect([await run(), await run()]).toEqual(['two from source', 'two from source']);
});

test('a stack names the right line, and a module can still import', async () => {
  write('word.js', '\nmodule.exports = /word.js:\\d+:\\d+/.exec(new Error().stack)[0]');
  expect([await run(), await run()]).toEqual(['word.js:2:41 from source', 'word.js:2:41 from pack']);
  write('word.js', 'module.exports = import("node:path").then(({ sep }) => sep)');
  expect([await run(), await run()]).toEqual(['/ from source', '/ from source']);
});

test.each<[string, () => void]>([
  ['others may write', () => fs.chmodSync(pack(), 0o666)],
  ['is in a folder that others may write', () => fs.chmodSync(packs(), 0o777)],
  ['is cut short', () => fs.truncateSync(pack(), 100)],
])('a pack that %s is not used', async (_name, spoil) => {
  spoil();
  expect(await run()).toBe('one from source');
});

test('the cache can be turned off, and makes no folder where set-up has made none', async () => {
  expect(await run({ NODE_DISABLE_COMPILE_CACHE: '1' })).toBe('one from source');
  fs.rmSync(join(folder, 'drover'), { recursive: true });
  expect(await run()).toBe('one from source');
  expect(fs.existsSync(join(folder, 'drover'))).toBe(false);
});
