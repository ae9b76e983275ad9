// A tree is JSON, in which a file lists the ids of its blobs. For a disk of a TiB that is a million ids and 70 MB. As
// strings they would take several times as much, so the lists go straight between hex and bytes.
import { z } from 'zod';
import { Failure, parseJson } from '#libs/runtime';
import { ID_BYTES } from './names';

export type TreeFile = Readonly<{ name: string; bytes: number; ids: Uint8Array }>;

/** Two quotes, the hex, and a comma. */
const ITEM_BYTES = 2 * ID_BYTES + 3;
const LIST_START = '"content":[';
const [QUOTE, COMMA] = [0x22, 0x2c];
const DIGITS = Buffer.from('0123456789abcdef');
const VALUES = Int8Array.from({ length: 256 }, (_, code) => DIGITS.indexOf(code));

/** restic reads a name as the inside of a string in Go, so only those that need no escape are written. */
const PLAIN_NAME = /^(?!\.\.?$)[^\p{C}/\\"]{1,255}$/u;

const treeSchema = z.object({
  nodes: z
    .array(z.object({ name: z.string(), type: z.string(), size: z.int().nullish(), content: z.int().nullish() }))
    .nullable(),
});

function writeList(ids: Uint8Array, into: Buffer, start: number): number {
  let at = start;
  for (let from = 0; from < ids.length;) {
    if (from > 0) into[at++] = COMMA;
    into[at++] = QUOTE;
    for (const end = from + ID_BYTES; from < end; from++) {
      const byte = ids[from] ?? 0;
      into[at++] = DIGITS[byte >> 4] ?? 0;
      into[at++] = DIGITS[byte & 15] ?? 0;
    }
    into[at++] = QUOTE;
  }
  return at;
}

function readList(list: Buffer): Uint8Array | undefined {
  const ids = new Uint8Array(Math.ceil(list.length / ITEM_BYTES) * ID_BYTES);
  if (list.length > 0 && (list.length + 1) % ITEM_BYTES !== 0) return undefined;
  for (let to = 0, at = 1; to < ids.length; at += 3) {
    for (const end = to + ID_BYTES; to < end; to++, at += 2) {
      const byte = ((VALUES[list[at] ?? 0] ?? -1) << 4) | (VALUES[list[at + 1] ?? 0] ?? -1);
      if (byte < 0) return undefined;
      ids[to] = byte;
    }
  }
  return ids;
}

export function encodeTree(files: readonly TreeFile[], timeMs: number): Buffer {
  const time = new Date(timeMs).toISOString();
  const nodes = files
    .toSorted((a, b) => Buffer.compare(Buffer.from(a.name), Buffer.from(b.name)))
    .map(({ name, bytes, ids }, at, sorted) => {
      if (!PLAIN_NAME.test(name) || sorted[at - 1]?.name === name)
        throw new Failure(`A backup cannot hold a file named ${JSON.stringify(name)}, or two of that name.`);
      const node = { name, type: 'file', mode: 0o600, mtime: time, atime: time, ctime: time, uid: 0, gid: 0 };
      const fields = JSON.stringify({ ...node, size: bytes, links: 1 }).slice(0, -1);
      return { ids, start: Buffer.from(`${at > 0 ? ',' : ''}${fields},${LIST_START}`) };
    });
  const most = nodes.reduce((sum, { ids, start }) => sum + start.length + (ids.length / ID_BYTES) * ITEM_BYTES + 2, 16);
  const tree = Buffer.allocUnsafe(most);
  let at = tree.write('{"nodes":[');
  for (const { ids, start } of nodes) {
    at = writeList(ids, tree, at + start.copy(tree, at));
    at += tree.write(']}', at);
  }
  return tree.subarray(0, at + tree.write(']}\n', at));
}

/** Gives the plain files, and leaves out folders and links. Gives `undefined` for anything but a tree. */
export function decodeTree(tree: Buffer): TreeFile[] | undefined {
  const lists: Uint8Array[] = [];
  let [rest, at] = ['', 0];
  // Inside a string a quote has a backslash before it, so this text can only be a key.
  for (let found = tree.indexOf(LIST_START); found >= 0; found = tree.indexOf(LIST_START, at)) {
    const start = found + LIST_START.length;
    const end = tree.indexOf(']', start);
    const ids = end < 0 ? undefined : readList(tree.subarray(start, end));
    if (!ids) return undefined;
    rest += `${tree.toString('utf8', at, start - 1)}${lists.push(ids) - 1}`;
    at = end + 1;
  }
  const parsed = treeSchema.safeParse(parseJson(rest + tree.toString('utf8', at)));
  if (!parsed.success) return undefined;
  return (parsed.data.nodes ?? [])
    .filter(({ type }) => type === 'file')
    .map(({ name, size, content }) => ({ name, bytes: size ?? 0, ids: lists[content ?? -1] ?? new Uint8Array() }));
}
