// Copies the Node.js that runs this script into a folder, from which it runs on a machine that has no other. An
// official build is one file. Conda's finds its libraries in ../lib, so the copy keeps that layout.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';

const PREFIX = path.resolve(process.execPath, '../..');

const SYSTEM_LIBRARIES = {
  libc6: /^lib(c|dl|m|pthread|rt)\.so/,
  'libstdc++6': /^libstdc\+\+\.so/,
  'libgcc-s1': /^libgcc_s\.so/,
  libatomic1: /^libatomic\.so/,
};

const copy = (from, to) => cpSync(from, to, { recursive: true, dereference: true });

const libraries = () =>
  [...execFileSync('ldd', [process.execPath], { encoding: 'utf8' }).matchAll(/^\s*(\S+) => (\/.*) \(0x/gm)].map(
    ([, name, file]) => ({ name, file, isSystem: /^(\/usr)?\/lib(64)?\//.test(file) }),
  );

function packageOf({ name }) {
  const found = Object.keys(SYSTEM_LIBRARIES).find((each) => SYSTEM_LIBRARIES[each].test(name));
  if (found) return found;
  throw new Error(`This Node.js needs the system's ${name}. Use a build from nodejs.org or conda-forge.`);
}

/**
 * OpenSSL has the builder's folders compiled in. Node.js refuses to start if it may not read openssl.cnf there, and
 * whoever owns that path on a host could configure it. No variable can help, since helper processes get none. So the
 * paths are overwritten in place, as conda itself does when it installs.
 */
function pointAtSystemFolders(library) {
  let bytes = readFileSync(library, 'latin1');
  for (const [own, system] of Object.entries({ [`${PREFIX}/ssl`]: '/etc/ssl', [`${PREFIX}/lib`]: '/usr/lib' })) {
    if (!bytes.includes(own)) continue;
    if (own.length < system.length) throw new Error(`Install Node.js at a longer path than ${PREFIX}.`);
    bytes = bytes.replace(/[^\0]+/g, (text) => text.replaceAll(own, system).padEnd(text.length, '\0'));
  }
  writeFileSync(library, bytes, 'latin1');
}

/** By the name that each gets in the package. Conda keeps most of them in its cache of packages. */
function licences() {
  const records = path.join(PREFIX, 'conda-meta');
  const ofConda = (existsSync(records) ? readdirSync(records) : [])
    .filter((file) => file.endsWith('.json'))
    .map((file) => JSON.parse(readFileSync(path.join(records, file), 'utf8')))
    .map(({ name, extracted_package_dir: folder }) => [name, `${folder}/info/licenses`]);
  const candidates =
    ofConda.length > 0
      ? [...ofConda, ['gcc', `${PREFIX}/share/licenses`]]
      : [`${PREFIX}/LICENSE`, `${PREFIX}/share/doc/nodejs/LICENSE`].map((file) => ['nodejs/LICENSE', file]);
  const found = candidates.filter(([, source]) => existsSync(source));
  if (found.some(([name]) => /^nodejs\b/.test(name))) return found;
  throw new Error(`Cannot find the licence of the Node.js in ${PREFIX}, which has to go with it.`);
}

/** Gives the Debian packages that the copy needs. */
export function copyNode(folder) {
  const linked = libraries();
  const needed = linked.filter(({ isSystem }) => isSystem).map(packageOf);
  copy(process.execPath, path.join(folder, 'bin/node'));
  for (const { name, file } of linked.filter(({ isSystem }) => !isSystem)) {
    const library = path.join(folder, 'lib', name);
    copy(file, library);
    if (name.startsWith('libcrypto.')) pointAtSystemFolders(library);
  }
  for (const [name, source] of licences()) copy(source, path.join(folder, 'licenses', name));
  return [...new Set(needed)];
}
