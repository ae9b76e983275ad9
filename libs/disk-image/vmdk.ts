// A VMDK is a text descriptor and the extents that it names. A monolithicSparse or streamOptimized one holds its
// descriptor and its one extent in the same file.
import {
  absurdTables,
  BadImage,
  cutShort,
  type ExtentLayout,
  faultOfSize,
  FLATTEN,
  type Layer,
  MIB,
  readWhole,
  refuseIf,
  REMAKE,
  requireBytes,
  SECTOR_BYTES,
  type Source,
} from './disk';
import { isDescriptor, MAX_DESCRIPTOR_BYTES, parseDescriptor } from './vmdk-descriptor';

const MAGIC = 'KDMV';
const DIRECTORY_IN_FOOTER = 0xffff_ffff_ffff_ffffn;
const GRAIN_MARKER_BYTES = 12;

const MAX_GRAIN_BYTES = 16 * MIB;
const MAX_TABLE_ENTRIES = 512;
const ESX_TABLE_ENTRIES = 4096;
const MAX_DIRECTORY_BYTES = 32 * MIB;

type Header = Readonly<{
  virtualBytes: number;
  grainBytes: number;
  descriptorOffset: number;
  descriptorBytes: number;
  tableEntries: number;
  directoryOffset: number | 'footer';
  dataOffset: number;
  compressed: boolean;
}>;

const onlyAPart = (): BadImage =>
  new BadImage(
    'refers to another file: it is one part of a VMDK, and its descriptor was not given. ' +
      'Give the descriptor with all its parts, or flatten it with `qemu-img convert -O qcow2`',
  );

const isSparseExtent = (head: Buffer): boolean => head.toString('latin1', 0, 4) === MAGIC;

/** ESXi keeps a snapshot's changes in one of these two. */
const isEsxDelta = (head: Buffer): boolean => head.toString('latin1', 0, 4) === 'COWD';
const isSeSparse = (head: Buffer): boolean => head.toString('hex', 0, 8) === 'bebafeca00000000';

export const isVmdk = (head: Buffer): boolean =>
  [isSparseExtent, isEsxDelta, isSeSparse, isDescriptor].some((is) => is(head));

function parseEsxHeader(bytes: Buffer): Header {
  const sectorsAt = (at: number): number => bytes.readUInt32LE(at) * SECTOR_BYTES;
  return {
    virtualBytes: sectorsAt(12),
    grainBytes: sectorsAt(16),
    descriptorOffset: 0,
    descriptorBytes: 0,
    tableEntries: ESX_TABLE_ENTRIES,
    directoryOffset: sectorsAt(20),
    dataOffset: 0,
    compressed: false,
  };
}

function parseHeader(bytes: Buffer): Header {
  const sectorsAt = (at: number): number => Number(bytes.readBigUInt64LE(at)) * SECTOR_BYTES;
  return {
    virtualBytes: sectorsAt(12),
    grainBytes: sectorsAt(20),
    descriptorOffset: sectorsAt(28),
    descriptorBytes: sectorsAt(36),
    tableEntries: bytes.readUInt32LE(44),
    directoryOffset: bytes.readBigUInt64LE(56) === DIRECTORY_IN_FOOTER ? 'footer' : sectorsAt(56),
    dataOffset: sectorsAt(64),
    compressed: bytes.readUInt16LE(77) !== 0,
  };
}

/** A file that was written as a stream repeats its header near its end, and QEMU goes by that one. */
async function readFooter(source: Source): Promise<Header> {
  const bytes = await source.read(Math.max(0, source.sizeBytes - 2 * SECTOR_BYTES), SECTOR_BYTES);
  if (!isSparseExtent(bytes)) throw cutShort('its footer is missing');
  return parseHeader(bytes);
}

async function readHeader(source: Source): Promise<Header> {
  const bytes = await readWhole(source, 0, SECTOR_BYTES, 'its header');
  if (isEsxDelta(bytes)) return parseEsxHeader(bytes);
  if (!isSparseExtent(bytes)) throw new BadImage('is not the sparse extent that its descriptor says it is');
  const first = parseHeader(bytes);
  // With no capacity of its own, QEMU takes the file for a descriptor and opens the extents that it lists.
  if (first.virtualBytes === 0) throw new BadImage(`refers to another file: it has no extent of its own. ${FLATTEN}`);
  const header = first.directoryOffset === 'footer' ? await readFooter(source) : first;
  if (header.tableEntries > MAX_TABLE_ENTRIES) throw absurdTables();
  return header;
}

/** The entries of a directory or table that point into the file. 0 and 1 both stand for zeros. */
function* offsetsIn(table: Buffer): Generator<readonly [number, number]> {
  for (let at = 0; at < table.length; at += 4) {
    const sector = table.readUInt32LE(at);
    if (sector > 1) yield [sector * SECTOR_BYTES, at / 4];
  }
}

async function checkGrains(source: Source, header: Header): Promise<void> {
  const { virtualBytes, grainBytes, tableEntries, directoryOffset } = header;
  refuseIf(faultOfSize(virtualBytes));
  const directoryBytes = 4 * Math.ceil(virtualBytes / (grainBytes * tableEntries));
  if (grainBytes > MAX_GRAIN_BYTES || directoryBytes > MAX_DIRECTORY_BYTES || directoryOffset === 'footer')
    throw absurdTables();
  requireBytes(source, header.dataOffset, 'a table');

  let last = { offset: 0, guestOffset: 0 };
  let walkedBytes = 0;
  for (const [tableOffset, row] of offsetsIn(await readWhole(source, directoryOffset, directoryBytes, 'a table'))) {
    const table = await readWhole(source, tableOffset, 4 * tableEntries, 'a table');
    walkedBytes += Math.max(table.length, SECTOR_BYTES);
    if (walkedBytes > source.sizeBytes) throw absurdTables();
    for (const [offset, column] of offsetsIn(table)) {
      if (offset > last.offset) last = { offset, guestOffset: (row * tableEntries + column) * grainBytes };
    }
  }
  if (last.offset === 0) return;
  const length = header.compressed
    ? GRAIN_MARKER_BYTES + (await readWhole(source, last.offset, GRAIN_MARKER_BYTES, 'its data')).readUInt32LE(8)
    : Math.min(grainBytes, virtualBytes - last.guestOffset);
  requireBytes(source, last.offset + length, 'its data');
}

/** Throws unless the file is the whole of the extent that a descriptor says it is. */
export async function checkExtent(source: Source, { type, sectors, startSector }: ExtentLayout): Promise<void> {
  if (type === 'FLAT') {
    requireBytes(source, (startSector + sectors) * SECTOR_BYTES, 'its data');
    return;
  }
  const start = await readWhole(source, 0, SECTOR_BYTES, 'its header');
  const header = type === 'SPARSE' ? await readHeader(source) : undefined;
  if (!header && !isSeSparse(start)) throw new BadImage('is not the sparse extent that its descriptor says it is');
  // QEMU goes by the extent's own size, so all that follows it would lie at the wrong place.
  if ((header?.virtualBytes ?? Number(start.readBigUInt64LE(16)) * SECTOR_BYTES) !== sectors * SECTOR_BYTES)
    throw new BadImage('does not have the size that its descriptor says, so it belongs to another disk');
  if (header) await checkGrains(source, header);
}

async function inspectDescriptor(source: Source): Promise<Layer> {
  if (source.sizeBytes > MAX_DESCRIPTOR_BYTES) throw new BadImage(`claims an absurd descriptor. ${REMAKE}`);
  const { virtualBytes, ids, extents, parent } = parseDescriptor(await source.read(0, source.sizeBytes));
  if (extents.length === 0) throw cutShort('its descriptor lists no extent');
  refuseIf(faultOfSize(virtualBytes));
  return { virtualBytes, ids, extents, parent };
}

export async function inspectVmdk(source: Source): Promise<Layer> {
  const start = await source.read(0, 8);
  if (isEsxDelta(start) || isSeSparse(start)) throw onlyAPart();
  if (!isSparseExtent(start)) return inspectDescriptor(source);
  const header = await readHeader(source);
  if (header.descriptorBytes > MAX_DESCRIPTOR_BYTES) throw new BadImage(`claims an absurd descriptor. ${REMAKE}`);
  const text = await readWhole(source, header.descriptorOffset, header.descriptorBytes, 'its descriptor');
  const { createType, extents, ids, parent } = parseDescriptor(text);
  const isWhole = /^(monolithicSparse|streamOptimized)$/i.test(createType ?? '');
  if (!isWhole || extents.length !== 1 || extents[0]?.type !== 'SPARSE') throw onlyAPart();
  await checkGrains(source, header);
  return { virtualBytes: header.virtualBytes, ids, parent };
}
