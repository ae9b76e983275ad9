// A file is written under a temporary name, and gets its own only when it is whole.
import { randomUUID } from 'node:crypto';
import { readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ignoreIfThere } from '#libs/runtime';
import { files } from '../system/files';

export const TEMP_SUFFIX = '.draft';

export const tempPathOf = (path: string): string => `${path}.${randomUUID()}${TEMP_SUFFIX}`;

export const exists = async (path: string): Promise<boolean> => (await files.stat(path)) !== undefined;

/** Makes the folder, and clears it of what a killed agent left half made. No other host may be writing to it. */
export async function openFolder(folder: string): Promise<void> {
  await files.makeFolder(folder);
  for (const name of await readdir(folder)) {
    if (name.endsWith(TEMP_SUFFIX)) await rm(join(folder, name), { recursive: true, force: true });
  }
}

/** Makes a file that only its owner can read, unless it is there. */
export async function makeOnce(path: string, write: (temp: string) => Promise<unknown>): Promise<void> {
  if (await exists(path)) return;
  await files.makeFolder(dirname(path));
  const temp = tempPathOf(path);
  try {
    await write(temp);
    await files.chmod(temp, 0o600);
    await files.sync(temp);
    // Unlike a rename, a link cannot replace a disk that another host has made and booted meanwhile.
    await files.link(temp, path).catch(ignoreIfThere);
  } finally {
    await files.remove(temp);
  }
  await files.sync(dirname(path));
}
