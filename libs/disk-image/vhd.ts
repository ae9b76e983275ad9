// The older disks of Hyper-V, and those of Azure. QEMU would read a child as if its parent were all zeros.
import {
  cutShort,
  differencing,
  faultOfSize,
  type Layer,
  readWhole,
  refuseIf,
  requireBytes,
  roundUp,
  SECTOR_BYTES,
  type Source,
} from './disk';
import { requireData, usedOfBlock } from './tables';

const TYPE = { offset: 60, fixed: 2, differencing: 4 };
const UNALLOCATED = 0xffff_ffff;

export const isVhdFooter = (bytes: Buffer): boolean => bytes.toString('latin1', 0, 8) === 'conectix';

export async function inspectVhd(source: Source): Promise<Layer> {
  const footer = await source.read(Math.max(0, source.sizeBytes - SECTOR_BYTES), SECTOR_BYTES);
  if (footer.length < SECTOR_BYTES || !isVhdFooter(footer)) throw cutShort('its footer is missing');
  const isFlat = footer.readUInt32BE(TYPE.offset) === TYPE.fixed;
  // QEMU goes by the copy at the start.
  const start = await source.read(0, SECTOR_BYTES);
  const used = !isFlat && isVhdFooter(start) ? start : footer;
  if ([footer, used].some((copy) => copy.readUInt32BE(TYPE.offset) === TYPE.differencing)) throw differencing();
  const virtualBytes = Number(used.readBigUInt64BE(48));
  refuseIf(faultOfSize(virtualBytes));
  if (isFlat) {
    requireBytes(source, virtualBytes + SECTOR_BYTES, 'its data');
    return { virtualBytes, isFlat };
  }
  const header = await readWhole(source, Number(used.readBigUInt64BE(16)), SECTOR_BYTES, 'its header');
  const blockBytes = header.readUInt32BE(32);
  const bitmapBytes = roundUp(blockBytes / SECTOR_BYTES / 8, SECTOR_BYTES);
  const table = {
    offset: Number(header.readBigUInt64BE(16)),
    entries: Math.ceil(virtualBytes / blockBytes),
    entryBytes: 4,
  };
  await requireData(source, table, (bytes, at, index) => {
    const sector = bytes.readUInt32BE(at);
    return sector === UNALLOCATED
      ? 0
      : sector * SECTOR_BYTES + bitmapBytes + usedOfBlock(virtualBytes, blockBytes, index);
  });
  return { virtualBytes };
}
