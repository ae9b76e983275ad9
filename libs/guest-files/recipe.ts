// Where the files that guest/build.sh makes are kept. Each is named for the recipe, so a changed recipe is built anew.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { cacheFolder, PACKAGE_ROOT } from '#libs/runtime';

export const RECIPE = join(PACKAGE_ROOT, 'guest');

export const READER_FILES = ['reader.kernel', 'reader.initrd'] as const;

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

/** Where a built file is, or else where it belongs. The Debian package and the Docker image carry theirs. */
export async function placeOfBuilt(file: string): Promise<string> {
  const name = file.replace('.', `-${await hashRecipe(RECIPE)}.`);
  const packaged = join(PACKAGE_ROOT, 'images', name);
  return existsSync(packaged) ? packaged : join(cacheFolder(), name);
}
