// Lists a zip by its directory. A member is unpacked by a confined program, like any compressed file.
import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { fromRandomAccessReaderPromise, getFileNameLowLevel, RandomAccessReader, type ZipFile } from 'yauzl';
import { codeOf } from '#libs/runtime';
import { BadImage, type Slice, type Tools } from './disk';
import { decompress, type Packer } from './packed';
import { partOf } from './source';
import { MAX_ENTRIES, tooManyEntries } from './tar';
import { runTool } from './tool';

export const METHOD = { stored: 0, deflate: 8, deflate64: 9 };
const PACKERS_BY_METHOD: Readonly<Record<number, Packer>> = { 12: 'bzip2', 93: 'zstd', 95: 'xz' };

const SYMBOLIC_LINK = 0xa;

export type ZipEntry = Readonly<{
  name: string;
  packed: Slice;
  sizeBytes: number;
  method: number;
  crc32: number;
  isEncrypted: boolean;
}>;

export const isZip = (head: Buffer): boolean => head.toString('latin1', 0, 4) === 'PK\x03\x04';

class SliceReader extends RandomAccessReader {
  constructor(private readonly slice: Slice) {
    super();
  }

  override _readStreamForRange(start: number, end: number): Readable {
    return createReadStream(this.slice.path, { start: this.slice.offset + start, end: this.slice.offset + end - 1 });
  }
}

async function entriesOf(zip: ZipFile, file: Slice): Promise<ZipEntry[]> {
  if (zip.entryCount > MAX_ENTRIES) throw tooManyEntries();
  const entries: ZipEntry[] = [];
  for await (const entry of zip.eachEntry()) {
    const name = getFileNameLowLevel(entry.generalPurposeBitFlag, entry.fileNameRaw, entry.extraFields, false);
    if (name.endsWith('/') || entry.externalFileAttributes >>> 28 === SYMBOLIC_LINK) continue;
    const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
    const { compressedSize, uncompressedSize: sizeBytes, compressionMethod: method, crc32 } = entry;
    entries.push({
      name,
      packed: partOf(file, fileDataStart, compressedSize),
      sizeBytes,
      method,
      crc32,
      isEncrypted: entry.isEncrypted(),
    });
  }
  return entries;
}

/** Its plain files. No name is ever used as a path, so any will do. */
export async function listZip(file: Slice): Promise<ZipEntry[]> {
  try {
    const options = { autoClose: false, decodeStrings: false };
    return await entriesOf(await fromRandomAccessReaderPromise(new SliceReader(file), file.sizeBytes, options), file);
  } catch (error) {
    if (error instanceof BadImage || codeOf(error)?.startsWith('E')) throw error;
    throw new BadImage('is a zip file that is damaged, cut short, or one part of several');
  }
}

const littleEndian = (...numbers: number[]): Buffer => Buffer.from(Uint32Array.from(numbers).buffer);

async function* between(head: Buffer, chunks: AsyncIterable<Buffer>, tail: Buffer): AsyncGenerator<Buffer> {
  yield head;
  yield* chunks;
  yield tail;
}

const GZIP_HEADER = Buffer.from('1f8b08000000000000ff', 'hex');

type Output = (chunk: Buffer) => Promise<void>;

/** Windows packs a file of over 2 GiB this way. `unzip` needs the whole archive, and a pattern for the member. */
async function inflate64({ name }: ZipEntry, archive: Slice, onOutput: Output, tools: Tools): Promise<void> {
  if (archive.offset !== 0)
    throw new BadImage('is compressed with Deflate64, in a zip that lies in another archive. Give that zip itself');
  const pattern = name.replace(/[^\w. ]+/g, '*');
  const { status, words } = await runTool(tools, 'unzip', (pass) => ['-p', pass(archive.path, 'read'), pattern], {
    onOutput,
  });
  if (status !== 0)
    throw new BadImage(
      `is damaged or cut short, and unzip cannot unpack it: ${status === null ? words : `status ${status}`}`,
    );
}

/** `packed` gives the bytes of `entry.packed`. */
export async function unzip(
  entry: ZipEntry,
  archive: Slice,
  packed: AsyncIterable<Buffer>,
  onOutput: Output,
  tools: Tools,
): Promise<void> {
  const { method, crc32, sizeBytes } = entry;
  const packer = PACKERS_BY_METHOD[method];
  if (entry.isEncrypted) throw new BadImage('is encrypted. Unpack it first');
  if (packer) return decompress(packer, packed, onOutput, tools);
  if (method === METHOD.deflate64) return inflate64(entry, archive, onOutput, tools);
  // With a header and a trailer it is a gzip file, whose sum gzip checks.
  if (method === METHOD.deflate)
    return decompress('gzip', between(GZIP_HEADER, packed, littleEndian(crc32, sizeBytes)), onOutput, tools);
  if (method !== METHOD.stored)
    throw new BadImage(`is compressed by a method of zip that drover does not read (${method}). Unpack it first`);
  for await (const chunk of packed) await onOutput(chunk);
}
