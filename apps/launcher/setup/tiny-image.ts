// Builds the guests of guest/: the `tiny` image, and the one that reads files from backups. They share their downloads.
import { existsSync } from 'node:fs';
import { link, mkdir, mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { placeOfBuilt, READER_FILES, RECIPE } from '#libs/guest-files';
import {
  cacheFolder,
  Failure,
  findProgram,
  ignoreIfThere,
  messageOf,
  requireProgram,
  runProgram,
  syncPath,
} from '#libs/runtime';
import type { Say } from '../lifetime';
import { IMAGE_TOOLS } from './needs';

const TINY = 'tiny.qcow2';
const FILES = [TINY, ...READER_FILES];
const WORK_PREFIX = 'build-';
const BUILD_TIMEOUT_MS = 20 * 60_000;

/** A build that was killed leaves its folder behind. One older than the time limit cannot be in use. */
async function sweepAbandonedBuilds(cache: string): Promise<void> {
  for (const name of await readdir(cache)) {
    const folder = join(cache, name);
    const found = name.startsWith(WORK_PREFIX) ? await stat(folder).catch(() => undefined) : undefined;
    if (found && Date.now() - found.mtimeMs > BUILD_TIMEOUT_MS) await rm(folder, { recursive: true, force: true });
  }
}

async function build(): Promise<void> {
  const cache = cacheFolder();
  await mkdir(cache, { recursive: true });
  await sweepAbandonedBuilds(cache);
  const work = await mkdtemp(join(cache, WORK_PREFIX));
  try {
    const env = { ...process.env, PATH: `${process.env.PATH ?? ''}:/usr/sbin:/sbin` };
    const args = [join(RECIPE, 'build.sh'), 'tiny', 'reader'];
    await runProgram('bash', args, { cwd: work, env, timeoutMs: BUILD_TIMEOUT_MS });
    // tiny comes last, so that whoever finds it has the rest too.
    for (const file of [...READER_FILES, TINY]) {
      await syncPath(join(work, file));
      // No two builds have the same digest. A link never replaces, so of two builds at once the first stands.
      await link(join(work, file), await placeOfBuilt(file)).catch(ignoreIfThere);
    }
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

const findPlaces = (): Promise<string[]> => Promise.all(FILES.map(placeOfBuilt));

export const hasGuests = async (): Promise<boolean> => (await findPlaces()).every((path) => existsSync(path));

/** Gives the paths of all the guests' files, and builds them first if this recipe has not been built here. */
export async function ensureGuests(say: Say): Promise<string[]> {
  const places = await findPlaces();
  if (places.every((path) => existsSync(path))) return places;

  if (process.arch !== 'x64' || findProgram('apt-get') === undefined) {
    throw new Failure(
      `The tiny image can be built only on Debian for amd64. Build it there, and copy these: ${places.join(', ')}`,
    );
  }
  IMAGE_TOOLS.forEach(requireProgram);
  say("Building the tiny guest image from Debian's packages");
  try {
    await build();
  } catch (error) {
    throw new Failure(`Cannot build the tiny image: ${messageOf(error)}`);
  }
  say(`Built ${places[0]}`);
  return places;
}

/** Gives the path of the `tiny` image, a qcow2 file. */
export async function ensureTinyImage(say: Say): Promise<string> {
  const image = await placeOfBuilt(TINY);
  if (!existsSync(image)) await ensureGuests(say);
  return image;
}
