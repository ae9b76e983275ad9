// A tar file whose last entry, the seal, holds the SHA-256 of every byte before it. The seal and the end of the file
// follow from that hash alone, and are compared byte for byte. So no byte can change unseen, not even of the padding.
import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { extract, type Header, pack } from 'tar-stream';
import { messageOf } from '#libs/runtime';
import { BadBackup, damaged, notABackup, SEAL_ENTRY } from './format';

export type Chunks = AsyncIterable<Buffer>;

export type Entry = Readonly<{ header: Pick<Header, 'name' | 'size'> & Partial<Header>; chunks: Chunks }>;

/** The two empty blocks that end a tar file. */
const END_BYTES = 1024;
/** A header, a block of content, and the end. */
const SEAL_BYTES = 2048;
const MODE = 0o600;

export const entryOf = (name: string, content: Buffer): Entry => ({
  header: { name, size: content.length },
  chunks: Readable.from([content]),
});

/** Hashes all of a stream but its last bytes, which it keeps. */
class HashBeforeTail {
  tail: Buffer = Buffer.alloc(0);
  private readonly hash = createHash('sha256');

  constructor(private readonly tailBytes: number) {}

  /** Gives the bytes that are now known to come before the tail. */
  add(chunk: Buffer): Buffer {
    const bytes = Buffer.concat([this.tail, chunk]);
    const passed = bytes.subarray(0, Math.max(0, bytes.length - this.tailBytes));
    this.tail = bytes.subarray(passed.length);
    this.hash.update(passed);
    return passed;
  }

  hex(): string {
    return this.hash.digest('hex');
  }
}

/** Spelled out, since it must stay the same whatever another version of the tar library would write. */
function sealOf(hex: string): Buffer {
  const seal = Buffer.alloc(SEAL_BYTES);
  const content = `${hex}\n`;
  const octal = (value: number, digits: number): string => value.toString(8).padStart(digits, '0');
  const fields = {
    name: [0, SEAL_ENTRY],
    mode: [100, octal(MODE, 7)],
    owner: [108, octal(0, 7)],
    group: [116, octal(0, 7)],
    size: [124, octal(content.length, 11)],
    time: [136, octal(0, 11)],
    blankChecksum: [148, ' '.repeat(8)],
    type: [156, '0'],
    magic: [257, 'ustar\x0000'],
  } as const;
  for (const [offset, text] of Object.values(fields)) seal.write(text, offset);
  const checksum = seal.reduce((sum, byte) => sum + byte, 0);
  seal.write(`${octal(checksum, 6)}\0`, fields.blankChecksum[0]);
  seal.write(content, 512);
  return seal;
}

async function* buffersOf(stream: AsyncIterable<unknown>): AsyncGenerator<Buffer> {
  for await (const chunk of stream) if (Buffer.isBuffer(chunk)) yield chunk;
}

/** It takes each entry only as fast as its own bytes are taken. If anything fails, there is no seal. */
export async function* packSealed(entries: AsyncIterable<Entry> | Iterable<Entry>): AsyncGenerator<Buffer> {
  const archive = pack();
  const fill = async (): Promise<void> => {
    for await (const { header, chunks } of entries) await pipeline(chunks, archive.entry({ mode: MODE, ...header }));
    archive.finalize();
  };
  fill().catch((error: unknown) => archive.destroy(new Error(messageOf(error))));
  const hash = new HashBeforeTail(END_BYTES);
  for await (const chunk of buffersOf(archive)) yield hash.add(chunk);
  yield sealOf(hash.hex());
}

/** Hands each entry to `take`, which must read it all. What they hold is to be trusted only once this gives the hash. */
export async function unpackSealed(source: Chunks, take: (entry: Entry) => Promise<void>): Promise<string> {
  const hash = new HashBeforeTail(SEAL_BYTES);
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const chunk of source) {
      hash.add(chunk);
      yield chunk;
    }
  }
  const archive = extract();
  const input = Readable.from(hashed(), { objectMode: false });
  const unreadable = (error: Error): void => archive.destroy(new BadBackup(`cannot be read: ${error.message}.`));
  input.on('error', unreadable).pipe(archive);

  let latest: string | undefined;
  async function* blamingArchive<T>(parts: AsyncIterable<T>): AsyncGenerator<T> {
    try {
      yield* parts;
    } catch (error) {
      if (error instanceof BadBackup) throw error;
      throw latest === undefined ? notABackup() : damaged(`it is cut short or garbled, in or after ${latest}`);
    }
  }
  try {
    for await (const entry of blamingArchive(archive)) {
      if (latest === SEAL_ENTRY) throw damaged('it goes on after its checksum');
      const { header } = entry;
      const chunks = blamingArchive(buffersOf(entry));
      latest = header.name.replace(/[^ -~]/g, '?').slice(0, 100);
      if (header.name === SEAL_ENTRY && header.size < SEAL_BYTES) await buffer(chunks);
      else await take({ header, chunks });
    }
  } finally {
    input.destroy();
  }
  if (latest === undefined) throw notABackup();
  if (latest !== SEAL_ENTRY) throw damaged(`it is cut short, after ${latest}`);
  const hex = hash.hex();
  if (!hash.tail.equals(sealOf(hex))) throw damaged('it does not match its checksum');
  return hex;
}
