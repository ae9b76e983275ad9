// Compiles and bundles the sources into dist, unless that is up to date. npm runs this as `prepare`, and set-up imports it.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';

process.chdir(path.dirname(import.meta.dirname));

const STAMP = 'dist/.fingerprint';
const COMPILER_STATE = 'dist/.tsbuildinfo';
const BUNDLES = ['dist/bundle', 'dist/dashboard'];
const SETTINGS = ['package.json', 'package-lock.json', 'tsconfig.json', 'scripts/bundle.mjs'];
const FOR_BROWSERS = ['apps/dashboard', 'libs/client/browser'];
const roots = JSON.parse(readFileSync('tsconfig.json', 'utf8')).include;

const read = (file) => (existsSync(file) ? readFileSync(file, 'utf8') : '');

const filesBelow = (folder) =>
  existsSync(folder) ? readdirSync(folder, { recursive: true }).map((name) => path.join(folder, name)) : [];

const isForBrowsers = (file) => FOR_BROWSERS.some((folder) => file.startsWith(`${folder}/`));
const inputs = roots.flatMap(filesBelow).filter((file) => /(?<!\.test|\.testing|\.d)\.\w+$/.test(file));
const sources = inputs.filter((file) => file.endsWith('.ts') && !isForBrowsers(file));
const outputOf = (source) => path.join('dist', source.replace(/\.ts$/, '.js'));
const outputs = () => roots.flatMap((root) => filesBelow(path.join('dist', root))).filter((file) => /\.js$/.test(file));

/** The compiler's state is in it because a `tsc` run by hand changes dist too. */
function fingerprint() {
  const hash = createHash('sha256').update([...outputs(), ...BUNDLES.flatMap(filesBelow)].sort().join('\0'));
  for (const file of [...SETTINGS, COMPILER_STATE, ...inputs.toSorted()]) {
    hash.update(`\0${file}\0${read(file)}`);
  }
  return hash.digest('hex');
}

function run(tool, ...args) {
  // `npm pack` prints the tarball's name on standard output, and scripts read it from there.
  const { status } = spawnSync(process.execPath, [`node_modules/.bin/${tool}`, ...args], { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

async function build() {
  console.error('Building drover');
  const expected = new Set(sources.map(outputOf));
  for (const output of outputs()) {
    if (!expected.has(output)) rmSync(output);
  }
  run('tsc');
  // The compiler trusts its state, and does not notice that an output has been deleted.
  if (outputs().length < expected.size) {
    rmSync(COMPILER_STATE, { force: true });
    run('tsc');
  }
  await import('./bundle.mjs');
  run('vite', 'build', 'apps/dashboard');
  writeFileSync(STAMP, fingerprint());
}

if (read(STAMP) !== fingerprint()) await build();
await import('./build-native.mjs');
