import { lstat, readdir, readFile, readlink } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Failure, messageOf } from '#libs/runtime';
import { Allowance, type Content, hasRunBit, isLitter, notAFile, type Tree } from './entry';
import { writeTar } from './tar';

async function contentOf(path: string, allowance: Allowance): Promise<Content> {
  const stats = await lstat(path);
  allowance.spend(stats.isFile() ? stats.size : 0);
  if (stats.isDirectory()) return { kind: 'folder' };
  if (stats.isSymbolicLink()) return { kind: 'symlink', target: await readlink(path) };
  if (!stats.isFile()) throw notAFile(path);
  return { kind: 'file', bytes: await readFile(path), isExecutable: hasRunBit(stats.mode) };
}

async function readFolder(root: string): Promise<Tree> {
  // The wrong folder may be somebody's home, which must not be sent anywhere.
  if (!(await readdir(root)).includes('metadata.yaml'))
    throw new Failure(`${root} is not a charm: it has no metadata.yaml`);
  const allowance = new Allowance();
  const tree = new Map<string, Content>();
  const folders = [''];
  for (const folder of folders) {
    for (const name of await readdir(join(root, folder))) {
      if (isLitter(name)) continue;
      const path = posix.join(folder, name);
      const content = await contentOf(join(root, path), allowance);
      tree.set(path, content);
      if (content.kind === 'folder') folders.push(path);
    }
  }
  return tree;
}

/** A .tar.gz. Links are kept as links, and never followed. */
export async function packFolder(path: string): Promise<Readable> {
  const tree = await readFolder(path).catch((error: unknown) => {
    throw error instanceof Failure ? error : new Failure(`Cannot read the charm ${path}: ${messageOf(error)}`);
  });
  return Readable.from(await promisify(gzip)(await writeTar(tree)), { objectMode: false });
}
