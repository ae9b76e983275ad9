// ISOs for tests. Those that take long to make are kept in the cache.
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { cacheFolder, PACKAGE_ROOT, runProgram } from '#libs/runtime';
import { ensureTinyImage } from '../../apps/launcher/setup/tiny-image';
import { BUILD_TIMEOUT_MS } from './debian-image';

const RECIPE = join(PACKAGE_ROOT, 'test/support/isos.sh');

async function ensureIso(kind: string, ...inputs: string[]): Promise<string> {
  const key = hash('sha256', [readFileSync(RECIPE, 'utf8'), ...inputs.map((path) => basename(path))].join());
  const iso = join(cacheFolder(), `${kind}-${key.slice(0, 16)}.iso`);
  if (existsSync(iso)) return iso;
  mkdirSync(cacheFolder(), { recursive: true });
  const work = mkdtempSync(join(cacheFolder(), 'build-'));
  try {
    const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
    await runProgram('bash', [RECIPE, kind, ...inputs], { cwd: work, env, timeoutMs: BUILD_TIMEOUT_MS });
    renameSync(join(work, 'out.iso'), iso);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
  return iso;
}

/** It boots on BIOS and UEFI, copies `tiny` to the first virtio disk, and reboots with the disc still in. */
export const ensureTinyInstaller = async (): Promise<string> =>
  ensureIso('tiny-installer', await ensureTinyImage(() => undefined));

/** Debian's own installer and boot menus, for BIOS and UEFI. The first call downloads it. */
export const ensureDebianInstaller = (): Promise<string> => ensureIso('debian-installer');

/** Makes `NAME.iso` in the folder. It does not boot, and its file `label` holds its name. */
export async function makeDataIso(folder: string, name: string, ...options: string[]): Promise<string> {
  const [label, iso] = [join(folder, `${name}.label`), join(folder, `${name}.iso`)];
  writeFileSync(label, name);
  await runProgram('xorriso', [
    '-as',
    'mkisofs',
    '-quiet',
    '-r',
    ...options,
    '-o',
    iso,
    '-graft-points',
    `label=${label}`,
  ]);
  return iso;
}
