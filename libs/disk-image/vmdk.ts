// A VMDK is a text descriptor that names extents, any of which may be any file. Only the two kinds that hold their
// descriptor and their one extent in the same file are taken: monolithicSparse and streamOptimized.
import {
  BadImage,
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

const MAGIC = 'KDMV';
const DIRECTORY_IN_FOOTER = 0xffff_ffff_ffff_ffffn;
const GRAIN_MARKER_BYTES = 12;

/** QEMU looks for a parent in these sectors, wherever the header says that the descriptor is. */
const USUAL_DESCRIPTOR = { offset: SECTOR_BYTES, length: 20 * SECTOR_BYTES };

const MAX_DESCRIPTOR_BYTES = MIB;
const MAX_GRAIN_BYTES = 16 * MIB;
const MAX_TABLE_ENTRIES = 512;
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

const refersElsewhere = (how: string): BadImage => new BadImage(`refers to another file: ${how}. ${FLATTEN}`);

const isSparseExtent = (head: Buffer): boolean => head.toString('latin1', 0, 4) === MAGIC;

export const isVmdk = (head: Buffer): boolean =>
  isSparseExtent(head) || /^COWD|^[^\0]*(# Disk DescriptorFile|createType\s*=)/.test(head.toString('latin1'));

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

async function checkDescriptor(source: Source, header: Header): Promise<void> {
  // With no capacity of its own, QEMU takes the file for a descriptor and opens the extents that it lists.
  if (header.virtualBytes === 0) throw refersElsewhere('it has no extent of its own');
  if (header.descriptorBytes > MAX_DESCRIPTOR_BYTES) throw new BadImage(`claims an absurd descriptor. ${REMAKE}`);
  const declared = await readWhole(source, header.descriptorOffset, header.descriptorBytes, 'its descriptor');
  const usual = await source.read(USUAL_DESCRIPTOR.offset, USUAL_DESCRIPTOR.length);
  const text = declared.toString('latin1');
  if (/parentFileNameHint|parentCID *= *(?! |ffffffff)/i.test(text + usual.toString('latin1'))) {
    throw refersElsewhere('it has a parent');
  }
  const extents = text.match(/^[ \t]*(RW|RDONLY|NOACCESS)\b.*/gm) ?? [];
  const isWhole = /^[ \t]*createType *= *"(monolithicSparse|streamOptimized)"/im.test(text);
  if (!isWhole || extents.length !== 1 || !/^\s*\w+\s+\d+\s+SPARSE\b/.test(extents[0])) {
    throw refersElsewhere('it is one part of a VMDK that has several');
  }
  if (/^[ \t]*encryption\./m.test(text)) throw new BadImage('is encrypted. Export it from VMware without encryption');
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
  const directoryBytes = 4 * Math.ceil(virtualBytes / (grainBytes * tableEntries));
  const absurd = new BadImage(`claims absurd tables. ${REMAKE}`);
  if (grainBytes > MAX_GRAIN_BYTES || tableEntries > MAX_TABLE_ENTRIES) throw absurd;
  if (directoryBytes > MAX_DIRECTORY_BYTES || directoryOffset === 'footer') throw absurd;
  requireBytes(source, header.dataOffset, 'a table');

  let last = { offset: 0, guestOffset: 0 };
  let walkedBytes = 0;
  for (const [tableOffset, row] of offsetsIn(await readWhole(source, directoryOffset, directoryBytes, 'a table'))) {
    const table = await readWhole(source, tableOffset, 4 * tableEntries, 'a table');
    walkedBytes += Math.max(table.length, SECTOR_BYTES);
    if (walkedBytes > source.sizeBytes) throw absurd;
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

/** Gives the size of the disk in bytes. */
export async function inspectVmdk(source: Source): Promise<number> {
  if (!isSparseExtent(await source.read(0, 4))) throw refersElsewhere('it is a VMDK descriptor or delta, not the data');
  const first = parseHeader(await readWhole(source, 0, SECTOR_BYTES, 'its header'));
  await checkDescriptor(source, first);
  const header = first.directoryOffset === 'footer' ? await readFooter(source) : first;
  if (header !== first) await checkDescriptor(source, header);
  refuseIf(faultOfSize(header.virtualBytes));
  await checkGrains(source, header);
  return header.virtualBytes;
}
