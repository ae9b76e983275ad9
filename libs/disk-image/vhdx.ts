import {
  BadImage,
  differencing,
  faultOfSize,
  type Layer,
  MIB,
  readWhole,
  refuseIf,
  SECTOR_BYTES,
  type Source,
} from './disk';
import { requireData, usedOfBlock } from './tables';

const KIB = 1024;
const HEADERS = [64 * KIB, 128 * KIB];
const REGION_TABLE = 192 * KIB;
const TABLE_BYTES = 64 * KIB;
const ENTRY_BYTES = 32;

/** The first bytes of each GUID, as they are stored. */
const REGION = { blocks: '6677c22d', metadata: '06a27c8b' };
const ITEM = { parameters: '3767a1ca', size: '2442a52f', sectorSize: '1dbf4181' };

const HAS_PARENT = 2;
const FULLY_PRESENT = 6;
const SECTORS_PER_CHUNK = 2 ** 23;

function entryIn(table: Buffer, first: number, guid: string): Buffer {
  for (let at = first; at + ENTRY_BYTES <= table.length; at += ENTRY_BYTES)
    if (table.toString('hex', at, at + 4) === guid) return table.subarray(at, at + ENTRY_BYTES);
  throw new BadImage('is damaged: a table that every VHDX has is missing');
}

/** A disk that was copied while it was in use, or after a crash, has changes that are only in its log. */
async function hasLog(source: Source): Promise<boolean> {
  const headers = await Promise.all(HEADERS.map((offset) => readWhole(source, offset, 64, 'its header')));
  return headers.some((header) => header.subarray(48).some(Boolean));
}

export async function inspectVhdx(source: Source): Promise<Layer> {
  const regions = await readWhole(source, REGION_TABLE, TABLE_BYTES, 'its header');
  const regionAt = (guid: string): number => Number(entryIn(regions, 16, guid).readBigUInt64LE(16));
  const metadata = await readWhole(source, regionAt(REGION.metadata), TABLE_BYTES, 'its header');
  const item = (guid: string): Promise<Buffer> =>
    readWhole(source, regionAt(REGION.metadata) + entryIn(metadata, 32, guid).readUInt32LE(16), 8, 'its header');

  const parameters = await item(ITEM.parameters);
  if (parameters.readUInt32LE(4) & HAS_PARENT) throw differencing();
  if ((await item(ITEM.sectorSize)).readUInt32LE(0) !== SECTOR_BYTES)
    throw new BadImage(
      'has sectors of 4096 bytes, which QEMU does not read in a VHDX. Copy its files to a disk with 512',
    );
  const [virtualBytes, blockBytes] = [Number((await item(ITEM.size)).readBigUInt64LE(0)), parameters.readUInt32LE(0)];
  refuseIf(faultOfSize(virtualBytes));

  // The table has an entry of another kind after each chunk of blocks.
  const [blocks, perChunk] = [Math.ceil(virtualBytes / blockBytes), (SECTORS_PER_CHUNK * SECTOR_BYTES) / blockBytes];
  const table = {
    offset: regionAt(REGION.blocks),
    entries: blocks + Math.floor((blocks - 1) / perChunk),
    entryBytes: 8,
  };
  await requireData(source, table, (bytes, at, index) => {
    if ((bytes.readUInt8(at) & 7) !== FULLY_PRESENT) return 0;
    const block = index - Math.floor(index / (perChunk + 1));
    return Number(bytes.readBigUInt64LE(at) >> 20n) * MIB + usedOfBlock(virtualBytes, blockBytes, block);
  });
  return { virtualBytes, hasLog: await hasLog(source) };
}
