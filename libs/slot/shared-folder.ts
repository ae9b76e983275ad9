// The files that tell the cluster's shared folder from any other, from a copy, and from a bare mount point.
import { randomUUID } from 'node:crypto';
import { link, mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure, ignoreIfThere, orIfAbsent } from '#libs/runtime';
import { type DirectRead, readDirect } from './direct';
import { fencingDirIn } from './slot';

const idFileIn = (sharedDir: string): string => join(fencingDirIn(sharedDir), 'storage-id');

const inodeFileIn = (sharedDir: string): string => join(fencingDirIn(sharedDir), 'inode');

/** Makes a file whole, unless it is there, and reads whichever won. */
async function createOnce(file: string, textFor: (inode: string) => string): Promise<DirectRead> {
  const temp = `${file}.${randomUUID()}`;
  try {
    await writeFile(temp, '');
    const { ino } = await stat(temp, { bigint: true });
    await writeFile(temp, `${textFor(String(ino))}\n`, { flush: true });
    await link(temp, file).catch(ignoreIfThere);
  } finally {
    await rm(temp, { force: true });
  }
  return readDirect(file);
}

/** Gives the folder an id, unless it has one, and says which it has. The folder itself must be there. */
export async function identifyFolder(sharedDir: string, id: string = randomUUID()): Promise<string> {
  await mkdir(fencingDirIn(sharedDir)).catch(ignoreIfThere);
  return (await createOnce(idFileIn(sharedDir), () => id)).head;
}

export const storageIdOf = async (sharedDir: string, read = readDirect): Promise<string | undefined> =>
  (await orIfAbsent(undefined, read(idFileIn(sharedDir))))?.head;

/** A mark in a copy would reach no host, and its guests would be started again while they still ran. */
export async function verifyFolder(sharedDir: string, storage: string): Promise<void> {
  if ((await storageIdOf(sharedDir)) !== storage)
    throw new Failure(`${sharedDir} is not the cluster's shared folder, in which fencing/storage-id holds ${storage}`);
  const file = inodeFileIn(sharedDir);
  const { head, inode } = (await orIfAbsent(undefined, readDirect(file))) ?? (await createOnce(file, (own) => own));
  if (head !== inode)
    throw new Failure(
      `${sharedDir} is a copy of the cluster's shared folder; if every host now uses it, delete ${file}`,
    );
}
