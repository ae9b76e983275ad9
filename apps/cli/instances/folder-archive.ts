// A folder as a tar file, and back. A guest writes what is unpacked here, so none of its names is trusted.
import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream, existsSync, mkdirSync, rmSync } from 'node:fs';
import { chmod, link, lstat, mkdir, readdir, readlink, rename, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { PassThrough, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { extract, type Header, pack, type Pack } from 'tar-stream';
import { Failure, messageOf } from '#libs/runtime';
import { PULLED_MODE } from '../core/output';
import { withCleanUp } from '../core/signals';

async function addTo(archive: Pack, path: string, name: string): Promise<void> {
  const stats = await lstat(path);
  const header = { name, mode: stats.mode & 0o777, mtime: stats.mtime };
  if (stats.isFile()) await pipeline(createReadStream(path), archive.entry({ ...header, size: stats.size }));
  else if (stats.isSymbolicLink()) archive.entry({ ...header, type: 'symlink', linkname: await readlink(path) });
  else if (!stats.isDirectory()) throw new Error(`${path} is not a file, a folder or a link`);
  else {
    // A folder that the guest already has in its place keeps its mode and its owner.
    if (name !== '.') archive.entry({ ...header, type: 'directory' });
    for (const child of await readdir(path)) await addTo(archive, join(path, child), `${name}/${child}`);
  }
}

/** Links are packed as links, and everything belongs to root. */
export function packFolder(folder: string): Readable {
  const [archive, bytes] = [pack(), new PassThrough()];
  // The slash follows a link that the user named.
  const adding = addTo(archive, `${folder}/`, '.').then(() => archive.finalize());
  const fail = (error: unknown): unknown => bytes.destroy(new Failure(`Cannot read ${folder}: ${messageOf(error)}.`));
  adding.catch(fail);
  archive.on('error', fail).pipe(bytes);
  return bytes;
}

function pathIn(root: string, name: string): string {
  if (name.startsWith('/') || name.split('/').includes('..'))
    throw new Failure(`The guest sent ${JSON.stringify(name)}, which is outside the folder. Nothing is kept.`);
  return join(root, name);
}

/** Gives how many entries were of a kind that is left out. */
async function extractTo(root: string, source: Readable): Promise<number> {
  const links: Header[] = [];
  let skipped = 0;
  const write = async (entries: AsyncIterable<Readable & { header: Header }>): Promise<void> => {
    for await (const entry of entries) {
      const { name, type, mode, linkname } = entry.header;
      const path = pathIn(root, name);
      await mkdir(type === 'directory' ? path : dirname(path), { recursive: true });
      if (type === 'file') await pipeline(entry, createWriteStream(path, { flags: 'wx', mode: 0o600 }));
      else entry.resume();
      // Its owner must be able to fill a folder, and to remove it.
      if (type === 'file' || type === 'directory')
        await chmod(path, (mode & PULLED_MODE) | (type === 'file' ? 0 : 0o700));
      else if (type === 'link') await link(pathIn(root, linkname), path);
      else if (type === 'symlink') links.push(entry.header);
      else skipped++;
    }
  };
  const archive = extract();
  await Promise.all([pipeline(source, archive), write(archive as AsyncIterable<Readable & { header: Header }>)]);
  // Every folder exists by now, so no link can take the place of one, and nothing is written through a link.
  for (const { name, linkname } of links) await symlink(linkname, pathIn(root, name));
  return skipped;
}

/** Makes a new folder, whole or not at all. `fetch` is called once that is known to be possible. */
export async function unpackFolder(folder: string, fetch: () => Promise<Readable>): Promise<number> {
  if (existsSync(folder)) throw new Failure(`Cannot write ${folder}: it exists. Remove it, or name another folder.`);
  const draft = join(dirname(folder), `.drover-${randomUUID()}.part`);
  const write = async (): Promise<number> => {
    mkdirSync(draft, 0o700);
    // The guest chooses the inner folder's mode, and nobody else may add to it meanwhile.
    const skipped = await extractTo(join(draft, 'folder'), await fetch());
    await rename(join(draft, 'folder'), folder);
    return skipped;
  };
  return withCleanUp(write, () => rmSync(draft, { recursive: true, force: true })).catch((error: unknown) => {
    const isOfFiles = typeof error === 'object' && error !== null && 'path' in error;
    throw isOfFiles ? new Failure(`Cannot write ${folder}: ${messageOf(error)}.`) : error;
  });
}
