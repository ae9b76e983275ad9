import { faultOfSize, type Layer, readWhole, refuseIf, SECTOR_BYTES, type Source } from './disk';
import { requireData, usedOfBlock } from './tables';

const HEADER_BYTES = 64;

export async function inspectParallels(source: Source): Promise<Layer> {
  const header = await readWhole(source, 0, HEADER_BYTES, 'its header');
  const isOld = header.toString('latin1', 0, 16) === 'WithoutFreeSpace';
  const virtualBytes = (isOld ? header.readUInt32LE(36) : Number(header.readBigUInt64LE(36))) * SECTOR_BYTES;
  refuseIf(faultOfSize(virtualBytes));
  const clusterBytes = header.readUInt32LE(28) * SECTOR_BYTES;
  const entries = Math.min(header.readUInt32LE(32), Math.ceil(virtualBytes / clusterBytes));
  await requireData(source, { offset: HEADER_BYTES, entries, entryBytes: 4 }, (bytes, at, index) => {
    const offset = bytes.readUInt32LE(at) * (isOld ? SECTOR_BYTES : clusterBytes);
    return offset && offset + usedOfBlock(virtualBytes, clusterBytes, index);
  });
  return { virtualBytes };
}
