// The files in an archive, however it was packed: as a tar, a compressed tar, a zip, or a zip of one of those.
import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { extract, type Header } from 'tar-stream';
import { type Entry as ZipEntry, openPromise } from 'yauzl';
import { BadImage, decompressed, TooLarge } from '#libs/disk-image';
import { noSpace } from '../blobs/blobs';
import type { Lease } from '../blobs/lease';
import { unpackingIn } from '../blobs/unpacking';
import { ApiProblem } from '../http/problems';
import { badExport } from './manifest';

type Chunks = AsyncIterable<Buffer>;

/** Folders are left out. A `link` has the content of the earlier file `linkTo`. What is not read is skipped. */
export type Member = Readonly<
  { path: string } & (
    { kind: 'file'; sizeBytes: number; read: () => Chunks } | { kind: 'link'; linkTo: string } | { kind: 'other' }
  )
>;

const HEAD_BYTES = 512;

/** What macOS adds beside each file. */
export const isAppleDouble = (path: string): boolean => /(^|\/)\._[^/]*$/.test(path);

/** Tells the archive's own failures from those of whatever is done with its parts. */
async function* blamingArchive<T>(parts: AsyncIterable<T>): AsyncGenerator<T> {
  try {
    yield* parts;
  } catch (error) {
    throw error instanceof ApiProblem ? error : badExport('is cut short, or is not a tar or zip file');
  }
}

async function* buffersOf(stream: AsyncIterable<unknown>): AsyncGenerator<Buffer> {
  for await (const chunk of stream) if (Buffer.isBuffer(chunk)) yield chunk;
}

/** The library gives GNU's kind no `type`, whatever its types say, and the other kind's map of holes as its content. */
const isSparse = ({ type, pax }: Partial<Header>): boolean =>
  !type || Object.keys(pax ?? {}).some((key) => key.startsWith('GNU.sparse.'));

async function* tarMembers(chunks: Chunks): AsyncGenerator<Member, void> {
  const source = Readable.from(chunks, { objectMode: false });
  const archive = extract();
  source.on('error', (error) => archive.destroy(error)).pipe(archive);
  try {
    for await (const entry of blamingArchive(archive)) {
      const { name: path, type, size, linkname } = entry.header;
      if (isSparse(entry.header)) throw badExport('has a sparse file. Pack it again without --sparse');
      if (type === 'file') yield { path, kind: 'file', sizeBytes: size, read: () => blamingArchive(buffersOf(entry)) };
      else if (type === 'link') yield { path, kind: 'link', linkTo: linkname || '' };
      else if (type !== 'directory') yield { path, kind: 'other' };
      entry.resume();
    }
  } finally {
    source.destroy();
  }
}

async function* zipMembers(file: string): AsyncGenerator<Member> {
  const zip = await openPromise(file, { autoClose: false });
  async function* bytesOf(entry: ZipEntry): AsyncGenerator<Buffer> {
    if (!entry.canDecodeFileData()) throw badExport('is encrypted, or compressed by a method other than deflate');
    yield* buffersOf(await zip.openReadStreamPromise(entry));
  }
  try {
    for await (const entry of zip.eachEntry()) {
      const { fileName: path, uncompressedSize: sizeBytes } = entry;
      if (!path.endsWith('/')) yield { path, kind: 'file', sizeBytes, read: () => blamingArchive(bytesOf(entry)) };
    }
  } finally {
    zip.close();
  }
}

/** Whether the zip was made of an export's file, and not of its contents. */
async function isWrapper(file: string): Promise<boolean> {
  const paths: string[] = [];
  for await (const { path } of blamingArchive(zipMembers(file)))
    if (!isAppleDouble(path) && paths.push(path) > 1) return false;
  return /\.(tar|tgz)(\.\w+)?$/i.test(paths.join());
}

/** Gives the first bytes, and all of them again. */
async function peek(chunks: Chunks): Promise<Readonly<{ head: Buffer; all: Chunks }>> {
  const rest = chunks[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < HEAD_BYTES) {
    const next = await rest.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* all(): AsyncGenerator<Buffer> {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => rest };
    } finally {
      await rest.return?.();
    }
  }
  return { head, all: all() };
}

async function spool(lease: Lease, chunks: Chunks): Promise<string> {
  const draft = lease.draft();
  let roomBytes = await lease.roomBytes();
  async function* measured(): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      if ((roomBytes -= chunk.length) < 0) throw noSpace();
      yield chunk;
    }
  }
  await pipeline(measured, createWriteStream(draft, { mode: 0o600 }));
  return draft;
}

async function plainFileOf(lease: Lease, draft: string, signal: AbortSignal): Promise<string> {
  const plain = await decompressed(draft, await unpackingIn(lease, signal)).catch((error: unknown) => {
    if (error instanceof TooLarge) throw noSpace();
    throw error instanceof BadImage ? badExport(error.message) : error;
  });
  if (plain !== draft) await rm(draft);
  return plain;
}

/** A plain tar is read as it arrives. Any other kind needs room for a draft of the whole. */
export async function* membersOf(
  lease: Lease,
  chunks: Chunks,
  signal: AbortSignal,
  mayBeZip = true,
): AsyncGenerator<Member, void> {
  const { head, all } = await peek(chunks);
  if (head.toString('latin1', 257, 262) === 'ustar') return yield* tarMembers(all);
  const draft = await spool(lease, all);
  if (!mayBeZip || head.toString('latin1', 0, 4) !== 'PK\x03\x04')
    return yield* tarMembers(createReadStream(await plainFileOf(lease, draft, signal)));
  const wraps = await isWrapper(draft);
  for await (const member of blamingArchive(zipMembers(draft))) {
    if (!wraps) yield member;
    else if (member.kind === 'file' && !isAppleDouble(member.path))
      yield* membersOf(lease, member.read(), signal, false);
  }
}
