// Builds dist/drover_VERSION_amd64.deb from a checkout that is set up, and prints its path.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { ensureGuests } from '#apps/launcher/setup';
import { glibcVersion, needsCompiler } from '../../dist/libs/jail/native.js';
import { copyNode } from './node.mjs';

process.chdir(path.resolve(import.meta.dirname, '../..'));

const HOME = 'usr/lib/drover';
const readJson = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));
const manifest = readJson('package.json');

const copy = (from, to) => fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true });
const run = (program, ...args) => execFileSync(program, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 2] });

function write(file, text, mode = 0o644) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text, { mode });
}

const dependencyFolders = () =>
  Object.entries(readJson('package-lock.json').packages)
    .filter(([folder, { dev, devOptional }]) => folder !== '' && !dev && !devOptional)
    // The lock lists a native package for each platform, and npm installs only this one's.
    .filter(([folder, { optional }]) => !optional || fs.existsSync(folder))
    .map(([folder]) => folder);

/** Starts the package's own Node.js, with the flags that bin/drover.js asks for. */
function launcher() {
  const [, flags] = /^#!.* node\b(.*)/.exec(fs.readFileSync('bin/drover.js', 'utf8'));
  return `#!/bin/sh
self=$(/bin/readlink -f "$0")
exec "\${self%/bin/*}/node/bin/node"${flags} "$self.js" "$@"
`;
}

const control = (version, libraries, sizeKiB) => `Package: drover
Version: ${version}
Architecture: amd64
Maintainer: The drover project <drover@localhost>
Installed-Size: ${sizeKiB}
Depends: ${libraries.map((name) => (name === 'libc6' ? `libc6 (>= ${glibcVersion()})` : name)).join(', ')},
 libzstd1, restic (>= 0.14), systemd | systemd-standalone-sysusers, systemd | systemd-standalone-tmpfiles
Section: admin
Priority: optional
Description: ${manifest.description}
 It includes Node.js ${process.versions.node} and a small guest image. "drover join" installs
 what a host needs, and "drover setup --for serve" what a control machine needs.
`;

const COPYRIGHT = `drover is under the Apache License 2.0: /usr/share/common-licenses/Apache-2.0

The package also carries others' work, under their own licences:

  Node.js and its libraries  /${HOME}/node/licenses
  npm packages               /${HOME}/dist/bundle/LICENSES.txt and /${HOME}/node_modules
  The dashboard's packages   /${HOME}/dist/dashboard/LICENSES.md, among them noVNC (MPL-2.0)
  The guests in images/      Debian's packages, among them Linux and BusyBox (GPL-2), as
                             /${HOME}/guest/build.sh lists them. Debian has their source.
`;

async function stage(root, version) {
  const at = (...parts) => path.join(root, ...parts);
  for (const part of [...manifest.files, 'package.json', 'README.md', 'LICENSE', ...dependencyFolders()])
    copy(part, at(HOME, part));
  for (const file of await ensureGuests(console.error)) copy(file, at(HOME, 'images', path.basename(file)));
  const libraries = copyNode(at(HOME, 'node'));

  write(at(HOME, 'bin/drover'), launcher(), 0o755);
  fs.mkdirSync(at('usr/bin'));
  fs.symlinkSync('../lib/drover/bin/drover', at('usr/bin/drover'));
  copy('deploy/systemd', at('lib/systemd/system'));
  copy('deploy/sysusers.conf', at('usr/lib/sysusers.d/drover.conf'));
  copy('deploy/tmpfiles.conf', at('usr/lib/tmpfiles.d/drover.conf'));
  write(at('usr/share/doc/drover/copyright'), COPYRIGHT);

  const sizeKiB = parseInt(run('du', '-sk', '--apparent-size', root), 10);
  copy('deploy/debian', at('DEBIAN'));
  copy('deploy/check-ids.sh', at('DEBIAN/preinst'));
  write(at('DEBIAN/control'), control(version, libraries, sizeKiB));
  // Whatever the builder's umask, the users drover and drover-qemu must read it all.
  run('chmod', '-R', 'u=rwX,go=rX', root);
}

async function build() {
  const { revision } = parseArgs({ options: { revision: { type: 'string' } } }).values;
  if (revision !== undefined && !/^\d+$/.test(revision)) throw new Error('--revision takes a whole number.');
  if (process.arch !== 'x64') throw new Error('The package can be built only on amd64.');
  if (needsCompiler()) throw new Error('The native helpers are not built. Run `npm run setup`, then try again.');
  if (parseInt(process.versions.node, 10) < 24)
    console.error(
      `The package will carry Node.js ${process.versions.node}. Run this under Node.js 24 to get that one.`,
    );
  const version = revision === undefined ? manifest.version : `${manifest.version}-${revision}`;
  const deb = path.resolve(`dist/drover_${version}_amd64.deb`);
  const root = fs.mkdtempSync(path.join(tmpdir(), 'drover-deb-'));
  try {
    await stage(root, version);
    run('dpkg-deb', '--root-owner-group', '-Zzstd', '-z3', '--build', root, deb);
  } finally {
    fs.rmSync(root, { recursive: true, force: true });
  }
  return deb;
}

try {
  console.log(await build());
} catch (error) {
  console.error(`Cannot build the package: ${error.message}`);
  process.exitCode = 1;
}
