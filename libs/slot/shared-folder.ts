// The file that tells the cluster's shared folder from any other, and from a mount point with nothing mounted on it.
import { randomUUID } from 'node:crypto';
import { link, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, Failure } from '#libs/runtime';
import { readDirect } from './direct';
import { fencingDirIn } from './slot';

const idFileIn = (sharedDir: string): string => join(fencingDirIn(sharedDir), 'storage-id');

const unlessThere = (error: unknown): void => {
  if (codeOf(error) !== 'EEXIST') throw error;
};

/** Gives the folder an id, unless it has one, and says which it has. The folder itself must be there. */
export async function identifyFolder(sharedDir: string): Promise<string> {
  await mkdir(fencingDirIn(sharedDir)).catch(unlessThere);
  const id = randomUUID();
  const file = idFileIn(sharedDir);
  const draft = `${file}.${id}`;
  try {
    await writeFile(draft, `${id}\n`, { flush: true });
    await link(draft, file).catch(unlessThere);
  } finally {
    await rm(draft, { force: true });
  }
  return (await readDirect(file)).head;
}

export async function verifyFolder(sharedDir: string, storage: string): Promise<void> {
  const file = idFileIn(sharedDir);
  const found = await readDirect(file).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  if (found?.head !== storage)
    throw new Failure(`${sharedDir} is not the cluster's shared folder, in which fencing/storage-id holds ${storage}`);
}
