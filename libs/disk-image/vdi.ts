import { differencing, faultOfSize, type Layer, readWhole, refuseIf, SECTOR_BYTES, type Source } from './disk';
import { requireData, usedOfBlock } from './tables';

/** Above these are the kinds of VirtualBox's snapshots. */
const LAST_WHOLE_TYPE = 2;
const FIRST_UNALLOCATED = 0xffff_fffe;

export async function inspectVdi(source: Source): Promise<Layer> {
  const header = await readWhole(source, 0, SECTOR_BYTES, 'its header');
  if (header.readUInt32LE(0x4c) > LAST_WHOLE_TYPE) throw differencing();
  const virtualBytes = Number(header.readBigUInt64LE(0x170));
  refuseIf(faultOfSize(virtualBytes));
  const [dataOffset, blockBytes] = [header.readUInt32LE(0x158), header.readUInt32LE(0x178)];
  const table = { offset: header.readUInt32LE(0x154), entries: Math.ceil(virtualBytes / blockBytes), entryBytes: 4 };
  await requireData(source, table, (bytes, at, index) => {
    const block = bytes.readUInt32LE(at);
    return block >= FIRST_UNALLOCATED
      ? 0
      : dataOffset + block * blockBytes + usedOfBlock(virtualBytes, blockBytes, index);
  });
  return { virtualBytes };
}
