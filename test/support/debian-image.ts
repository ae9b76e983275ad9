import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { findProgram, PACKAGE_ROOT, runProgram } from '#libs/runtime';

const RECIPE = join(PACKAGE_ROOT, 'test/slow/cloud-init-image.sh');
export const BUILD_TIMEOUT_MS = 30 * 60_000;

/** What the recipe and the test need beyond `drover setup`: a program or a file, and its package. */
const NEEDS = {
  mmdebstrap: 'mmdebstrap',
  fakeroot: 'fakeroot',
  sfdisk: 'fdisk',
  newuidmap: 'uidmap',
  ssh: 'openssh-client',
  '/usr/lib/syslinux/mbr/mbr.bin': 'syslinux-common',
};

const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };

export async function installMissingPackages(needs: Readonly<Record<string, string>>): Promise<void> {
  const isThere = (need: string): boolean =>
    need.startsWith('/') ? existsSync(need) : findProgram(need) !== undefined;
  const packages = Object.entries(needs).flatMap(([need, name]) => (isThere(need) ? [] : name));
  if (packages.length === 0) return;
  // One broken source fails the whole update; the install will tell whether that matters.
  const script = `apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends install "$@"`;
  const install = ['sh', '-c', script, 'install', ...packages];
  const [program = '', ...args] = process.getuid?.() === 0 ? install : ['sudo', '-n', ...install];
  await runProgram(program, args, { env, timeoutMs: BUILD_TIMEOUT_MS }).catch((cause: unknown) => {
    throw new Error(`Have this run as root: apt-get install --no-install-recommends ${packages.join(' ')}`, { cause });
  });
}

/** Gives the path of a Debian image with cloud-init, and builds it first if this recipe has not been built here. */
export async function ensureDebianImage(): Promise<string> {
  await installMissingPackages(NEEDS);
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'drover');
  const image = join(
    cache,
    `debian-${createHash('sha256').update(readFileSync(RECIPE)).digest('hex').slice(0, 16)}.qcow2`,
  );
  if (existsSync(image)) return image;

  mkdirSync(cache, { recursive: true });
  const work = mkdtempSync(join(cache, 'debian-build-'));
  try {
    await runProgram('nice', ['bash', RECIPE], { cwd: work, env, timeoutMs: BUILD_TIMEOUT_MS });
    renameSync(join(work, 'debian.qcow2'), image);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
  return image;
}
