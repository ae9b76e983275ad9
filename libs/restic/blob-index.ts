// Where each blob lies. It is a chained hash table in typed arrays, at under 60 bytes a blob and no work for the garbage
// collector. It grows by pages, so that growing copies nothing. A blob may have several entries, one for each copy.
import { randomInt } from 'node:crypto';
import { ID_BYTES } from './format/names';
import type { BlobType, Pack, PackedBlob } from './format/pack';

export type Copy = PackedBlob & Readonly<{ pack: string }>;

const ID_WORDS = ID_BYTES / 4;
/** The words of an entry that follow its id. `NEXT` is an entry's number plus one, or 0 at the end of a chain. */
const [NEXT, PACK_AND_FLAGS, OFFSET, LENGTH, PLAIN_LENGTH] = [8, 9, 10, 11, 12];
const ENTRY_WORDS = 13;
const [IS_TREE, IS_COMPRESSED, FLAG_BITS] = [1, 2, 2];
const PAGE_BITS = 12;
const PAGE_ENTRIES = 1 << PAGE_BITS;

const startOf = (entry: number): number => (entry % PAGE_ENTRIES) * ENTRY_WORDS;

export class BlobIndex {
  private readonly pages: Uint32Array[] = [];
  private readonly packIds: string[] = [];
  /** The entries of a pack lie together. */
  private readonly firstEntries: number[] = [];
  private buckets = new Uint32Array(PAGE_ENTRIES);
  private count = 0;
  /** A guest chooses its blocks, and must not be able to put them all in one bucket. */
  private readonly salt = randomInt(2 ** 31) * 2 + 1;
  private readonly sought = new Uint32Array(ID_WORDS);
  private readonly soughtBytes = Buffer.from(this.sought.buffer);

  /** Entries are numbered from 0, and keep their numbers. */
  get size(): number {
    return this.count;
  }

  add({ id, blobs }: Pack): void {
    const pack = this.packIds.push(id) - 1;
    this.firstEntries.push(this.count);
    for (const blob of blobs) {
      if (this.count % PAGE_ENTRIES === 0) this.pages.push(new Uint32Array(PAGE_ENTRIES * ENTRY_WORDS));
      const [page, at] = [this.pageOf(this.count), startOf(this.count)];
      const flags = (blob.type === 'tree' ? IS_TREE : 0) | (blob.isCompressed ? IS_COMPRESSED : 0);
      this.soughtBytes.write(blob.id, 'hex');
      page.set(this.sought, at);
      page.set([(pack << FLAG_BITS) | flags, blob.offset, blob.length, blob.plainLength], at + PACK_AND_FLAGS);
      this.link(this.count++);
    }
    if (this.count <= this.buckets.length * 2) return;
    this.buckets = new Uint32Array(2 ** Math.ceil(Math.log2(this.count)));
    for (let entry = 0; entry < this.count; entry++) this.link(entry);
  }

  /** The entries of a blob, whose id is given in hex or as bytes. */
  find(type: BlobType, id: string | Uint8Array): number[] {
    if (typeof id === 'string') this.soughtBytes.write(id, 'hex');
    else this.soughtBytes.set(id);
    const found: number[] = [];
    for (let next = this.buckets[this.bucketOf(this.sought, 0)]; next; next = this.word(next - 1, NEXT)) {
      if (this.isSought(next - 1) && this.typeOf(next - 1) === type) found.push(next - 1);
    }
    return found;
  }

  packOf(entry: number): string {
    return this.packIds[this.word(entry, PACK_AND_FLAGS) >>> FLAG_BITS] ?? '';
  }

  lengthOf(entry: number): number {
    return this.word(entry, LENGTH);
  }

  plainLengthOf(entry: number): number {
    return this.word(entry, PLAIN_LENGTH);
  }

  copyOf(entry: number): Copy {
    return {
      id: Buffer.from(this.pageOf(entry).buffer, startOf(entry) * 4, ID_BYTES).toString('hex'),
      type: this.typeOf(entry),
      pack: this.packOf(entry),
      offset: this.word(entry, OFFSET),
      length: this.lengthOf(entry),
      plainLength: this.plainLengthOf(entry),
      isCompressed: (this.word(entry, PACK_AND_FLAGS) & IS_COMPRESSED) !== 0,
    };
  }

  /** A pack that two index files list comes twice. */
  *packs(): Generator<Pack> {
    for (const [number, id] of this.packIds.entries()) {
      const [first = 0, end = this.count] = this.firstEntries.slice(number, number + 2);

      yield { id, blobs: Array.from({ length: end - first }, (_, at) => this.copyOf(first + at)) };
    }
  }

  private pageOf(entry: number): Uint32Array {
    const page = this.pages[entry >>> PAGE_BITS];
    if (!page) throw new RangeError(`The index has no entry ${entry}`);
    return page;
  }

  private word(entry: number, field: number): number {
    return this.pageOf(entry)[startOf(entry) + field] ?? 0;
  }

  private typeOf(entry: number): BlobType {
    return this.word(entry, PACK_AND_FLAGS) & IS_TREE ? 'tree' : 'data';
  }

  private isSought(entry: number): boolean {
    const [page, at] = [this.pageOf(entry), startOf(entry)];
    for (let word = 0; word < ID_WORDS; word++) if (page[at + word] !== this.sought[word]) return false;
    return true;
  }

  private bucketOf(words: Uint32Array, at: number): number {
    return Math.imul(words[at] ?? 0, this.salt) >>> (Math.clz32(this.buckets.length) + 1);
  }

  private link(entry: number): void {
    const [page, at] = [this.pageOf(entry), startOf(entry)];
    const bucket = this.bucketOf(page, at);
    page[at + NEXT] = this.buckets[bucket] ?? 0;
    this.buckets[bucket] = entry + 1;
  }
}
