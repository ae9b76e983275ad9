// A qcow2 file can name another file as its backing or its data, and QEMU would hand that file to the guest. QEMU also
// reads what is missing from a file as zeros, so only a walk of the tables shows that one is cut short.
import { inflateRawSync } from 'node:zlib';
import {
  BadImage,
  type Layer,
  readName,
  cutShort,
  faultOfSize,
  FLATTEN,
  MIB,
  readWhole,
  refuseIf,
  REMAKE,
  requireBytes,
  SECTOR_BYTES,
  type Source,
} from './disk';

/** How much of a file `faultOfQcow2Header` needs. */
const QCOW2_HEADER_BYTES = 104;

const FEATURE = { dirty: 1n, corrupt: 2n, dataFile: 4n, zstd: 8n, subclusters: 16n } as const;
const KNOWN_FEATURES = 31n;

/** QEMU's own limits. */
const MAX_L1_BYTES = 32 * MIB;
const MAX_REFCOUNT_TABLE_BYTES = 8 * MIB;

/** Far below QEMU's limit, since a check reads the tables of each. */
const MAX_SNAPSHOTS = 256;

const OFFSET_MASK = 0x00ff_ffff_ffff_fe00n;
const COMPRESSED = 1n << 62n;
const ALL_ZERO = 1n;

type Header = Readonly<{
  version: number;
  hasBackingFile: boolean;
  clusterBits: number;
  clusterBytes: number;
  virtualBytes: number;
  encrypted: boolean;
  l1Bytes: number;
  l1Offset: number;
  refcountOffset: number;
  refcountClusters: number;
  snapshots: number;
  features: bigint;
}>;

export const isQcow2 = (head: Buffer): boolean => head.toString('latin1', 0, 4) === 'QFI\xfb';

function parseHeader(bytes: Buffer): Header {
  const version = bytes.readUInt32BE(4);
  return {
    version,
    hasBackingFile: bytes.readBigUInt64BE(8) !== 0n,
    clusterBits: bytes.readUInt32BE(20),
    clusterBytes: 2 ** bytes.readUInt32BE(20),
    virtualBytes: Number(bytes.readBigUInt64BE(24)),
    encrypted: bytes.readUInt32BE(32) !== 0,
    l1Bytes: bytes.readUInt32BE(36) * 8,
    l1Offset: Number(bytes.readBigUInt64BE(40)),
    refcountOffset: Number(bytes.readBigUInt64BE(48)),
    refcountClusters: bytes.readUInt32BE(56),
    snapshots: bytes.readUInt32BE(60),
    features: version >= 3 ? bytes.readBigUInt64BE(72) : 0n,
  };
}

const hasAbsurdTables = (header: Header): boolean =>
  header.clusterBits < 9 ||
  header.clusterBits > 21 ||
  header.l1Bytes > MAX_L1_BYTES ||
  header.refcountClusters * header.clusterBytes > MAX_REFCOUNT_TABLE_BYTES ||
  header.snapshots > MAX_SNAPSHOTS;

/** Why QEMU must not open the file that starts with these bytes, in words that follow "it". */
export function faultOfQcow2Header(bytes: Buffer, mayRefer = false): string | undefined {
  if (!isQcow2(bytes)) return 'is not a qcow2 file';
  if (bytes.length < QCOW2_HEADER_BYTES) return cutShort('it ends within its header').message;
  const header = parseHeader(bytes);
  const { version, features } = header;
  if (version !== 2 && version !== 3) return `is qcow version ${version}, not 2 or 3. ${REMAKE}`;
  if (header.hasBackingFile && !mayRefer) return `refers to another file, its backing file. ${FLATTEN}`;
  if (features & FEATURE.dataFile && !mayRefer) return `refers to another file, its data file. ${FLATTEN}`;
  if (header.encrypted) return 'is encrypted. Decrypt it with `qemu-img convert`';
  if (features & (FEATURE.dirty | FEATURE.corrupt))
    return 'is marked as in use or corrupt. Stop its guest, and mend it with `qemu-img check -r all`';
  if (features & ~KNOWN_FEATURES) return `uses features of qcow2 that drover does not know. ${REMAKE}`;
  return faultOfSize(header.virtualBytes) ?? (hasAbsurdTables(header) ? `claims absurd tables. ${REMAKE}` : undefined);
}

/** The offsets in a table that are in use, each with its index. */
function* offsetsIn(table: Buffer): Generator<readonly [number, number]> {
  for (let at = 0; at < table.length; at += 8) {
    const offset = Number(table.readBigUInt64BE(at) & OFFSET_MASK);
    if (offset !== 0) yield [offset, at / 8];
  }
}

/** A cluster's place in the file. The `end` of a compressed one is rounded up to a sector. */
type Extent = Readonly<{ start: number; end: number; compressed: boolean }>;

function extentOf(header: Header, table: Buffer, at: number, guestOffset: number): Extent | undefined {
  const entry = table.readBigUInt64BE(at);
  if (entry & COMPRESSED) {
    const offsetBits = BigInt(70 - header.clusterBits);
    const start = Number(entry & ((1n << offsetBits) - 1n));
    const sectors = Number((entry & (COMPRESSED - 1n)) >> offsetBits) + 1;
    return { start, end: start - (start % SECTOR_BYTES) + sectors * SECTOR_BYTES, compressed: true };
  }
  const start = Number(entry & OFFSET_MASK);
  const writtenShare = header.features & FEATURE.subclusters ? 1 - Math.clz32(table.readUInt32BE(at + 12)) / 32 : 1;
  const length = Math.min(header.clusterBytes * writtenShare, header.virtualBytes - guestOffset);
  return start === 0 || length <= 0 || entry & ALL_ZERO ? undefined : { start, end: start + length, compressed: false };
}

/** The data that lies furthest into the file. */
async function lastExtent(source: Source, header: Header): Promise<Extent | undefined> {
  const { clusterBytes } = header;
  const entryBytes = header.features & FEATURE.subclusters ? 16 : 8;
  let last: Extent | undefined;
  let walkedBytes = 0;
  for (const [offset, index] of offsetsIn(await readWhole(source, header.l1Offset, header.l1Bytes, 'a table'))) {
    const table = await readWhole(source, offset, clusterBytes, 'a table');
    walkedBytes += clusterBytes;
    if (walkedBytes > source.sizeBytes) throw new BadImage(`claims absurd tables, which overlap. ${REMAKE}`);
    for (let at = 0; at < clusterBytes; at += entryBytes) {
      if (table.readUInt32BE(at) === 0 && table.readUInt32BE(at + 4) === 0) continue;
      const extent = extentOf(header, table, at, ((index * clusterBytes + at) / entryBytes) * clusterBytes);
      if (extent && extent.end >= (last?.end ?? 0)) last = extent;
    }
  }
  return last;
}

/** Not every writer pads the file after its last compressed cluster. Whether that one is whole shows by unpacking it. */
async function unpacks(source: Source, header: Header, { start, end }: Extent): Promise<boolean> {
  if (end - source.sizeBytes >= SECTOR_BYTES || header.features & FEATURE.zstd) return false;
  const packed = await source.read(start, end - start);
  try {
    return inflateRawSync(packed, { maxOutputLength: header.clusterBytes }).length === header.clusterBytes;
  } catch {
    return false;
  }
}

const EXTENSION = { end: 0, backingFormat: 0xe2792aca, dataFile: 0x44415441 };

/** The texts that follow the header in its cluster, by type. */
async function extensionsOf(source: Source, header: Header, head: Buffer): Promise<Map<number, string>> {
  const [cluster, found] = [await source.read(0, header.clusterBytes), new Map<number, string>()];
  let at = header.version >= 3 ? head.readUInt32BE(100) : 72;
  while (at + 8 <= cluster.length && cluster.readUInt32BE(at) !== EXTENSION.end) {
    const length = cluster.readUInt32BE(at + 4);
    found.set(cluster.readUInt32BE(at), cluster.toString('utf8', at + 8, at + 8 + Math.min(length, 1024)));
    at += 8 + 8 * Math.ceil(length / 8);
  }
  return found;
}

async function parentOf(source: Source, head: Buffer, format: string | undefined): Promise<Layer['parent']> {
  return {
    name: await readName(source, Number(head.readBigUInt64BE(8)), head.readUInt32BE(16)),
    raw: format === 'raw',
  };
}

export async function inspectQcow2(source: Source): Promise<Layer> {
  const head = await source.read(0, QCOW2_HEADER_BYTES);
  refuseIf(faultOfQcow2Header(head, true));
  const header = parseHeader(head);
  const { clusterBytes } = header;
  const refcounts = await readWhole(source, header.refcountOffset, header.refcountClusters * clusterBytes, 'a table');
  for (const [offset] of offsetsIn(refcounts)) requireBytes(source, offset + clusterBytes, 'a table');
  const last = await lastExtent(source, header);
  const extensions = await extensionsOf(source, header, head);
  const parent = header.hasBackingFile
    ? await parentOf(source, head, extensions.get(EXTENSION.backingFormat))
    : undefined;
  const layer = { virtualBytes: header.virtualBytes, parent };
  if (header.features & FEATURE.dataFile)
    return { ...layer, dataFile: { name: extensions.get(EXTENSION.dataFile) ?? '', neededBytes: last?.end ?? 0 } };
  if (last && last.end > source.sizeBytes && !(last.compressed && (await unpacks(source, header, last)))) {
    requireBytes(source, last.end, 'its data');
  }
  return layer;
}
