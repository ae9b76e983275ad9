// A file is written under a draft's name, and gets its own only when it is whole.
import { randomUUID } from 'node:crypto';
import { chmod, link, mkdir, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf, syncPath } from '#libs/runtime';
import { orIfAbsent } from '../absence';

const DRAFT = '.draft';

export const draftOf = (path: string): string => `${path}.${randomUUID()}${DRAFT}`;

export const exists = async (path: string): Promise<boolean> => (await orIfAbsent(undefined, stat(path))) !== undefined;

export async function makeFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
}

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
    await chmod(draft, 0o600);
    await syncPath(draft);
    // Unlike a rename, a link cannot replace a disk that another host has made and booted meanwhile.
    await link(draft, path).catch((error: unknown) => {
      if (codeOf(error) !== 'EEXIST') throw error;
    });
  } finally {
    await rm(draft, { force: true });
  }
  await syncPath(dirname(path));
}
