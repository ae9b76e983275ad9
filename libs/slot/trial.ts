import { randomUUID } from 'node:crypto';
import { link, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { readDirect, writeHead } from './direct';

/** Does in a folder what fencing does, with files of its own that it removes. Rejects with whatever goes wrong. */
export async function tryFolder(sharedDir: string): Promise<void> {
  const id = randomUUID();
  const [file, alias] = [join(sharedDir, `.trial-${id}`), join(sharedDir, `.trial-${id}.link`)];
  try {
    await writeHead(file, () => id);
    await link(file, alias);
    if ((await readDirect(alias)).head !== id) throw new Error('what is written to it does not read back');
  } finally {
    await Promise.all([file, alias].map((path) => rm(path, { force: true })));
  }
}
