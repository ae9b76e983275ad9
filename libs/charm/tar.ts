import { buffer } from 'node:stream/consumers';
import { extract, type Header, pack } from 'tar-stream';
import { Failure } from '#libs/runtime';
import { Allowance, badEntry, type Content, type Entry, hasRunBit, notAFile, type Tree } from './entry';

const BLOCK_BYTES = 512;

/** Not zero, which GNU tar warns of. */
const FIXED_TIME = new Date('2000-01-01T00:00:00Z');

export const isTar = (bytes: Buffer): boolean => bytes.toString('latin1', 257, 262) === 'ustar';

function contentOf({ name, type, mode, linkname }: Header, bytes: Buffer, earlier: readonly Entry[]): Content {
  switch (type) {
    case 'directory':
      return { kind: 'folder' };
    case 'file':
    case 'contiguous-file':
      return { kind: 'file', bytes, isExecutable: hasRunBit(mode) };
    case 'symlink':
      // The library gives null for an empty target, whatever its types say.
      return { kind: 'symlink', target: linkname || '' };
    case 'link': {
      const original = earlier.find(({ path }) => path === linkname)?.content;
      if (!original || original.kind === 'folder') throw badEntry(name, 'is a hard link to no file of the archive');
      return original;
    }
    default:
      throw notAFile(name);
  }
}

/** The library would give such a file's map of holes as its content. */
const isSparse = ({ pax }: Header): boolean => Object.keys(pax ?? {}).some((key) => key.startsWith('GNU.sparse.'));

/** A hard link becomes a copy. */
export async function readTar(archive: Buffer): Promise<Entry[]> {
  if (archive.subarray(-BLOCK_BYTES).some((byte) => byte !== 0)) throw new Error('it is cut short');
  const allowance = new Allowance();
  const entries: Entry[] = [];
  const reader = extract();
  reader.end(archive);
  for await (const entry of reader) {
    const { header } = entry;
    if (isSparse(header)) throw new Failure('the archive has a sparse file; make it without --sparse');
    const isEmpty = header.type === 'directory';
    if (isEmpty) entry.resume();
    const content = contentOf(header, isEmpty ? Buffer.alloc(0) : await buffer(entry), entries);
    allowance.spend(content.kind === 'file' ? content.bytes.length : 0);
    entries.push({ path: header.name, content });
  }
  return entries;
}

/** The same files always give the same bytes. A folder sorts before what it holds. */
export function writeTar(tree: Tree): Promise<Buffer> {
  const archive = pack();
  for (const [name, content] of [...tree].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const header = { name, mtime: FIXED_TIME, mode: 0o755 };
    if (content.kind === 'folder') archive.entry({ ...header, type: 'directory' });
    else if (content.kind === 'symlink') archive.entry({ ...header, type: 'symlink', linkname: content.target });
    else archive.entry({ ...header, type: 'file', mode: content.isExecutable ? 0o755 : 0o644 }, content.bytes);
  }
  archive.finalize();
  return buffer(archive);
}
