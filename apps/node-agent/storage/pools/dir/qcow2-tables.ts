// Reads the tables of a qcow2 file, as QEMU's docs/interop/qcow2.txt describes them. qemu-img cannot say which clusters
// two snapshots inside a file share.
import { isQcow2 } from '#libs/disk-image';
import { Failure } from '#libs/runtime';
import { files } from '../../../system/files';

/** What drover has always made its disks with. */
export const CLUSTER_BYTES = 1 << 16;
export const TABLE_ENTRIES = CLUSTER_BYTES / 8;

/** An entry of a table is one of these, or else the place of the cluster's data in the file. */
export const UNALLOCATED = 0;
export const ZEROS = 1;

const HEADER_BYTES = 104;
const MAX_L1_ENTRIES = 1 << 22;
const MAX_SNAPSHOTS = 256;
const SNAPSHOT_BYTES = 40;
/** The only incompatible feature that leaves the tables as they are: the counts of references may be stale. */
const DIRTY = 1n;
const COMPRESSED = 1 << 30;

/** The disk as of one moment. */
export type View = Readonly<{ bytes: number; l1At: number; l1Entries: number }>;

export type InnerSnapshot = View & Readonly<{ tag: string }>;

const damaged = (path: string, why: string): Failure => new Failure(`${path} cannot be read: ${why}.`);

const numberAt = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64BE(at));

/** Bits 9 to 55 of an entry. */
const placeAt = (bytes: Buffer, at: number): number =>
  (bytes.readUInt32BE(at) & 0xffffff) * 2 ** 32 + ((bytes.readUInt32BE(at + 4) & ~0x1ff) >>> 0);

async function readExactly(path: string, position: number, length: number): Promise<Buffer> {
  const bytes = await files.readAt(path, position, length);
  if (bytes.length < length) throw damaged(path, 'it ends too soon');
  return bytes;
}

async function readHeader(path: string): Promise<Buffer> {
  const header = await readExactly(path, 0, HEADER_BYTES);
  if (!isQcow2(header)) throw damaged(path, 'it is not a qcow2 file');
  return header;
}

/** The lowest of the features that a program which does not know them clears. */
export async function hasBitmaps(path: string): Promise<boolean> {
  const header = await readHeader(path);
  return header.readUInt32BE(4) >= 3 && (header.readBigUInt64BE(88) & 1n) !== 0n;
}

export async function presentViewOf(path: string): Promise<View> {
  const header = await readHeader(path);
  return { bytes: numberAt(header, 24), l1Entries: header.readUInt32BE(36), l1At: numberAt(header, 40) };
}

/** Oldest first. */
export async function innerSnapshotsOf(path: string): Promise<InnerSnapshot[]> {
  const header = await readHeader(path);
  const count = header.readUInt32BE(60);
  if (count > MAX_SNAPSHOTS) throw damaged(path, 'it has too many snapshots');
  const snapshots: InnerSnapshot[] = [];
  for (let at = numberAt(header, 64); snapshots.length < count;) {
    const entry = await readExactly(path, at, SNAPSHOT_BYTES + 16);
    const [idBytes, nameBytes, extraBytes] = [entry.readUInt16BE(12), entry.readUInt16BE(14), entry.readUInt32BE(36)];
    const nameAt = at + SNAPSHOT_BYTES + extraBytes + idBytes;
    snapshots.push({
      tag: String(await readExactly(path, nameAt, nameBytes)),
      bytes: extraBytes >= 16 ? numberAt(entry, SNAPSHOT_BYTES + 8) : numberAt(header, 24),
      l1At: numberAt(entry, 0),
      l1Entries: entry.readUInt32BE(8),
    });
    at = Math.ceil((nameAt + nameBytes) / 8) * 8;
  }
  return snapshots;
}

export async function requirePlainTables(path: string): Promise<void> {
  const header = await readHeader(path);
  const hasFeatures = header.readUInt32BE(4) !== 3 || (header.readBigUInt64BE(72) & ~DIRTY) !== 0n;
  if (hasFeatures || 2 ** header.readUInt32BE(20) !== CLUSTER_BYTES || header.readUInt32BE(32) !== 0)
    throw damaged(path, 'it is corrupt, or has qcow2 features that drover never gave it');
}

export const tablesFor = (bytes: number): number => Math.ceil(bytes / (TABLE_ENTRIES * CLUSTER_BYTES));

/** Where each of its tables lies, or 0 for one that it lacks. */
export async function tablePlacesOf(path: string, { bytes, l1At, l1Entries }: View): Promise<number[]> {
  const count = Math.min(l1Entries, tablesFor(bytes));
  if (count > MAX_L1_ENTRIES) throw damaged(path, 'it is too large');
  const l1 = await readExactly(path, l1At, 8 * count);
  return Array.from({ length: count }, (_, index) => placeAt(l1, 8 * index));
}

export async function readTable(path: string, place: number): Promise<Float64Array> {
  const table = new Float64Array(TABLE_ENTRIES);
  if (place === 0) return table;
  const bytes = await readExactly(path, place, CLUSTER_BYTES);
  for (let index = 0; index < TABLE_ENTRIES; index++) {
    if (bytes.readUInt32BE(8 * index) & COMPRESSED) throw damaged(path, 'it has compressed clusters');
    table[index] = bytes.readUInt8(8 * index + 7) & 1 ? ZEROS : placeAt(bytes, 8 * index);
  }
  return table;
}

/** Nothing was ever written to it. */
export const isEmpty = async (path: string): Promise<boolean> =>
  (await tablePlacesOf(path, await presentViewOf(path))).every((place) => place === 0);
