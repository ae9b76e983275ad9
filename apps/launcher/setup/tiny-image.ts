import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, mkdtemp, readdir, readFile, rm, stat } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import {
  cacheFolder,
  Failure,
  findProgram,
  ignoreIfThere,
  messageOf,
  PACKAGE_ROOT,
  requireProgram,
  runProgram,
  syncPath,
} from '#libs/runtime';
import type { Say } from '../lifetime';
import { IMAGE_TOOLS } from './needs';

const RECIPE = join(PACKAGE_ROOT, 'guest');
const WORK_PREFIX = 'build-';
const BUILD_TIMEOUT_MS = 20 * 60_000;

/** Covers the names and contents of the files, and nothing that differs between a checkout and a package. */
export async function hashRecipe(folder: string): Promise<string> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const hash = createHash('sha256');
  for (const file of files.sort()) {
    const content = await readFile(file);
    hash.update(`${relative(folder, file)}\0${content.length}\0`).update(content);
  }
  return hash.digest('hex').slice(0, 16);
}

/** A build that was killed leaves its folder behind. One older than the time limit cannot be in use. */
async function sweepAbandonedBuilds(cache: string): Promise<void> {
  for (const name of await readdir(cache)) {
    const folder = join(cache, name);
    const found = name.startsWith(WORK_PREFIX) ? await stat(folder).catch(() => undefined) : undefined;
    if (found && Date.now() - found.mtimeMs > BUILD_TIMEOUT_MS) await rm(folder, { recursive: true, force: true });
  }
}

async function build(image: string): Promise<void> {
  const cache = dirname(image);
  await mkdir(cache, { recursive: true });
  await sweepAbandonedBuilds(cache);
  const work = await mkdtemp(join(cache, WORK_PREFIX));
  try {
    const env = { ...process.env, PATH: `${process.env.PATH ?? ''}:/usr/sbin:/sbin` };
    await runProgram('bash', [join(RECIPE, 'build.sh')], { cwd: work, env, timeoutMs: BUILD_TIMEOUT_MS });
    const built = join(work, 'tiny.qcow2');
    await syncPath(built);
    // No two builds have the same digest. A link never replaces, so of two builds at once the first stands.
    await link(built, image).catch(ignoreIfThere);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

const imageName = async (): Promise<string> => `tiny-${await hashRecipe(RECIPE)}.qcow2`;

/** The Debian package carries it. */
export async function findTinyImage(): Promise<string | undefined> {
  const name = await imageName();
  return [join(PACKAGE_ROOT, 'images', name), join(cacheFolder(), name)].find((path) => existsSync(path));
}

/** Gives the path of the `tiny` image, a qcow2 file, and builds it first if this recipe has not been built here. */
export async function ensureTinyImage(say: Say): Promise<string> {
  const found = await findTinyImage();
  if (found !== undefined) return found;
  const image = join(cacheFolder(), await imageName());

  if (process.arch !== 'x64' || findProgram('apt-get') === undefined) {
    throw new Failure(`The tiny image can be built only on Debian for amd64. Build it there, and copy it to ${image}`);
  }
  IMAGE_TOOLS.forEach(requireProgram);
  say("Building the tiny guest image from Debian's packages");
  try {
    await build(image);
  } catch (error) {
    throw new Failure(`Cannot build the tiny image: ${messageOf(error)}`);
  }
  say(`Built ${image}`);
  return image;
}
