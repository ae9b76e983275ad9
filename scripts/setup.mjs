// Takes a fresh clone to where `drover up` works, and skips each step that is already done. With --link it also puts
// `drover` on the PATH, and with --tests it installs what only tests run. It starts with no node_modules, and perhaps on
// a Node.js that is too old, which it must say.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const say = (line) => console.error(line);
const readJson = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));

function fail(line) {
  say(line);
  process.exit(1);
}

function succeeds(action) {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

/** No package is installed yet, so this reads the two forms that `engines` uses: ^VERSION and >=VERSION. */
function checkNodeVersion() {
  const range = readJson('package.json').engines.node;
  const version = process.versions.node;
  const allows = ([, operator, least]) =>
    version.localeCompare(least, 'en', { numeric: true }) >= 0 &&
    (operator === '>=' || parseInt(version, 10) === parseInt(least, 10));
  if (![...range.matchAll(/(\^|>=)([\d.]+)/g)].some(allows))
    fail(`drover needs Node.js ${range}, and this is ${version}.`);
}

/** npm lists what it installed only once it has finished, so an interrupted install does not match. */
function dependenciesMatchLock() {
  const receipt = 'node_modules/.package-lock.json';
  if (!fs.existsSync(receipt)) return false;
  const installed = readJson(receipt).packages;
  const locked = readJson('package-lock.json').packages;
  const matches = ([folder, { version, optional }]) =>
    folder in installed ? installed[folder].version === version : folder === '' || optional;
  return Object.entries(locked).every(matches) && Object.keys(installed).every((folder) => folder in locked);
}

function installDependencies() {
  say('Installing npm packages');
  const args = ['ci', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error'];
  const { status, error } = spawnSync('npm', args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) fail(`npm ci failed${error ? `: ${error.message}` : '; its own words are above.'}`);
}

async function setUpSystem() {
  const { installTestPrograms, setUp } = await import('#apps/launcher/setup');
  try {
    await setUp(say);
    if (!process.argv.includes('--tests')) return;
    await installTestPrograms(say);
    (await import('./fetch-test-programs.mjs')).fetchTestPrograms(say);
    (await import('./build-releases.mjs')).buildReleases(say);
  } catch (error) {
    if (error.name !== 'Failure') throw error;
    fail(error.message);
  }
}

/** Replaces nothing but a dangling link. */
function link(command, place, { maySudo }) {
  if (fs.existsSync(place)) return fs.realpathSync(place) === command;
  const asUser = () => {
    fs.mkdirSync(path.dirname(place), { recursive: true });
    fs.rmSync(place, { force: true });
    fs.symlinkSync(command, place);
  };
  return succeeds(asUser) || (maySudo && spawnSync('sudo', ['-n', 'ln', '-sfn', command, place]).status === 0);
}

function putCommandOnPath() {
  const command = fs.realpathSync('bin/drover.js');
  // npm adds folders to the PATH of its scripts, which the user's shell does not have.
  const places = (process.env.PATH ?? '')
    .split(path.delimiter)
    .filter((folder) => !/node_modules\/\.bin$|node-gyp-bin$/.test(folder))
    .map((folder) => path.resolve(folder, 'drover'));

  const first = places.find((place) => succeeds(() => fs.accessSync(place, fs.constants.X_OK)));
  if (first) {
    if (fs.realpathSync(first) !== command) say(`Another drover is first on your PATH: ${first}. This is ${command}`);
    return;
  }

  const system = '/usr/local/bin/drover';
  const personal = path.join(homedir(), '.local/bin/drover');
  if (places.includes(system) && link(command, system, { maySudo: true })) {
    say(`Linked ${system} to this checkout`);
  } else if (link(command, personal, { maySudo: false })) {
    const advice = places.includes(personal) ? '' : `; add ${path.dirname(personal)} to your PATH to use it`;
    say(`Linked ${personal} to this checkout${advice}`);
  } else {
    say(`Cannot put drover on your PATH. Run it as ${command}`);
  }
}

checkNodeVersion();
if (!dependenciesMatchLock()) installDependencies();
await import('./build.mjs');
await setUpSystem();
if (process.argv.includes('--link')) putCommandOnPath();
