// The helpers in native/. A package has them compiled for the machine that built it, and a host compiles its own only
// if those do not fit. Either way they run from the cache folder, since the package may be read-only, mounted noexec,
// closed to QEMU's user, or replaced under a running agent.
import { hash, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { chmod, copyFile, mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { cacheFolder, PACKAGE_ROOT, runProgram, syncPath } from '#libs/runtime';

const FLAGS = {
  jail: [],
  watchdog: [],
  'rule-holder': [],
  'lock-wait': [],
  'send-file': [],
  'tpm-relay': [],
  'host-filter': ['-shared', '-fPIC'],
};

type Helper = keyof typeof FLAGS;

export const HELPERS = Object.keys(FLAGS) as Helper[];

/** Holds a folder that is named for the version of glibc that its files were linked with. */
export const PACKAGED = join(PACKAGE_ROOT, 'dist/native');

const sourceOf = (name: Helper): string => join(PACKAGE_ROOT, 'native', `${name}.c`);

export const fileNameOf = (name: Helper): string =>
  `${name}-${process.arch}-${hash('sha256', readFileSync(sourceOf(name))).slice(0, 16)}`;

const reportSchema = z.object({ header: z.object({ glibcVersionRuntime: z.string().optional() }) });

export function glibcVersion(): string | undefined {
  // Otherwise the report looks up the name of each socket's peer.
  Object.assign(process.report, { excludeNetwork: true });
  return reportSchema.parse(process.report.getReport()).header.glibcVersionRuntime;
}

/** What is linked with one glibc runs with any later one. */
function findPackaged(name: Helper, glibc: string | undefined): string | undefined {
  return (existsSync(PACKAGED) ? readdirSync(PACKAGED) : [])
    .filter((needed) => glibc !== undefined && needed.localeCompare(glibc, 'en', { numeric: true }) <= 0)
    .map((folder) => join(PACKAGED, folder, fileNameOf(name)))
    .find((path) => existsSync(path));
}

export function needsCompiler(): boolean {
  const glibc = glibcVersion();
  return HELPERS.some((name) => findPackaged(name, glibc) === undefined);
}

/** Copies or compiles a helper to this path, unless it is there. */
export async function installHelper(name: Helper, path: string): Promise<string> {
  if (existsSync(path)) return path;
  const [packaged, temp] = [findPackaged(name, glibcVersion()), `${path}.${randomUUID()}`];
  await mkdir(dirname(path), { recursive: true });
  try {
    if (packaged) await copyFile(packaged, temp);
    else
      await runProgram('gcc', ['-O2', '-Wall', '-Wextra', ...FLAGS[name], '-o', temp, sourceOf(name), '-lrt', '-ldl']);
    await chmod(temp, 0o755);
    await syncPath(temp);
    await rename(temp, path);
  } finally {
    await rm(temp, { force: true });
  }
  return path;
}

/** Gives the path from which to run it. */
export const ensureHelper = async (name: Helper): Promise<string> =>
  installHelper(name, join(cacheFolder(), fileNameOf(name)));
