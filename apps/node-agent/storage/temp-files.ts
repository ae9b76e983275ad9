// A file is written under a draft's name, and gets its own only when it is whole.
import { randomUUID } from 'node:crypto';
import { readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '#libs/runtime';
import { files } from '../system/files';

const DRAFT = '.draft';

export const draftOf = (path: string): string => `${path}.${randomUUID()}${DRAFT}`;

export const exists = async (path: string): Promise<boolean> => (await files.stat(path)) !== undefined;

export const { makeFolder } = files;

/** Makes the folder, and clears it of what a killed agent left half made. No other host may be writing to it. */
export async function openFolder(folder: string): Promise<void> {
  await makeFolder(folder);
  for (const name of await readdir(folder)) {
    if (name.endsWith(DRAFT)) await rm(join(folder, name), { recursive: true, force: true });
  }
}

/** Makes a file that only its owner can read, unless it is there. */
export async function makeOnce(path: string, write: (draft: string) => Promise<unknown>): Promise<void> {
  if (await exists(path)) return;
  await makeFolder(dirname(path));
  const draft = draftOf(path);
  try {
    await write(draft);
    await files.chmod(draft, 0o600);
    await files.sync(draft);
    // Unlike a rename, a link cannot replace a disk that another host has made and booted meanwhile.
    await files.link(draft, path).catch((error: unknown) => {
      if (codeOf(error) !== 'EEXIST') throw error;
    });
  } finally {
    await files.remove(draft);
  }
  await files.sync(dirname(path));
}
