// A pack is sealed blobs of one type, then a sealed header that lists them, then the header's length.
import assert from 'node:assert';
import { type Key, NONCE_BYTES, seal, SEAL_BYTES, sealInPlace, unsealInPlace } from './cipher';
import { ID_BYTES, idOf } from './names';
import { compressedBound, compressInto, decompressInto } from './zstd';

export type BlobType = 'data' | 'tree';

/** `length` is what it takes in the pack, and `plainLength` what it holds. */
export type PackedBlob = Readonly<{
  id: string;
  type: BlobType;
  offset: number;
  length: number;
  plainLength: number;
  isCompressed: boolean;
}>;

export type Pack = Readonly<{ id: string; blobs: readonly PackedBlob[] }>;

const IS_TREE = 1;
const IS_COMPRESSED = 2;
const MAX_ENTRY_BYTES = 9 + ID_BYTES;

/** A pack of one blob of this length is no larger. Nor does such a blob add more to any pack. */
export const sealedBound = (plainLength: number): number =>
  compressedBound(plainLength) + 2 * SEAL_BYTES + MAX_ENTRY_BYTES + 4;

function headerEntryOf({ id, type, length, plainLength, isCompressed }: PackedBlob): Buffer {
  const entry = Buffer.alloc(isCompressed ? MAX_ENTRY_BYTES : MAX_ENTRY_BYTES - 4);
  entry[0] = (type === 'tree' ? IS_TREE : 0) | (isCompressed ? IS_COMPRESSED : 0);
  entry.writeUInt32LE(length, 1);
  if (isCompressed) entry.writeUInt32LE(plainLength, 5);
  entry.write(id, entry.length - ID_BYTES, 'hex');
  return entry;
}

/** Builds a pack in the caller's buffer. */
export class PackBuilder {
  private readonly blobs: PackedBlob[] = [];
  private used = 0;

  constructor(
    private readonly key: Key,
    private readonly type: BlobType,
    private readonly space: Buffer,
  ) {}

  get freeBytes(): number {
    return this.space.length - this.used - this.blobs.length * MAX_ENTRY_BYTES;
  }

  add(id: string, plain: Buffer): void {
    assert(this.freeBytes >= sealedBound(plain.length));
    const text = this.space.subarray(this.used + NONCE_BYTES);
    const compressed = compressInto(plain, text);
    const isCompressed = compressed < plain.length;
    const length = SEAL_BYTES + (isCompressed ? compressed : plain.copy(text));
    sealInPlace(this.key, this.space.subarray(this.used, this.used + length));
    this.blobs.push({ id, type: this.type, offset: this.used, length, plainLength: plain.length, isCompressed });
    this.used += length;
  }

  /** Gives `undefined` if there is no blob. */
  finish(): Readonly<{ pack: Pack; bytes: Buffer }> | undefined {
    if (this.blobs.length === 0) return undefined;
    const header = seal(this.key, Buffer.concat(this.blobs.map(headerEntryOf)));
    this.space.set(header, this.used);
    const bytes = this.space.subarray(0, this.space.writeUInt32LE(header.length, this.used + header.length));
    return { pack: { id: idOf(bytes), blobs: this.blobs }, bytes };
  }
}

/** What a whole pack says that it holds, or `undefined` if its header is damaged. */
export function readHeader(key: Key, pack: Buffer): PackedBlob[] | undefined {
  const start = pack.length < 4 ? -1 : pack.length - 4 - pack.readUInt32LE(pack.length - 4);
  const header = start < 0 ? undefined : unsealInPlace(key, Buffer.from(pack.subarray(start, -4)));
  if (!header) return undefined;
  const blobs: PackedBlob[] = [];
  for (let at = 0, offset = 0; at < header.length;) {
    const kind = header.readUInt8(at);
    const isCompressed = (kind & IS_COMPRESSED) !== 0;
    const end = at + (isCompressed ? MAX_ENTRY_BYTES : MAX_ENTRY_BYTES - 4);
    if (kind > (IS_TREE | IS_COMPRESSED) || end > header.length) return undefined;
    const length = header.readUInt32LE(at + 1);
    const plainLength = isCompressed ? header.readUInt32LE(at + 5) : length - SEAL_BYTES;
    const id = header.toString('hex', end - ID_BYTES, end);
    blobs.push({ id, type: kind & IS_TREE ? 'tree' : 'data', offset, length, plainLength, isCompressed });
    [at, offset] = [end, offset + length];
  }
  return blobs;
}

/** Fills `into`, and says whether that is the blob that the id names. It spoils `sealed`. */
export function openBlob(key: Key, blob: PackedBlob, sealed: Buffer, into: Buffer): boolean {
  const text = unsealInPlace(key, sealed);
  if (!text) return false;
  const fits = blob.isCompressed ? decompressInto(text, into) : text.copy(into) === into.length;
  return fits && idOf(into) === blob.id;
}
