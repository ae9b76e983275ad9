// The formats that QEMU had before qcow2, and beside it: qcow and QED.
import { absurdTables, BadImage, faultOfSize, type Layer, readName, readWhole, refuseIf, type Source } from './disk';
import { requireDataBelow, usedOfBlock } from './tables';

export const isQcow1 = (head: Buffer): boolean => head.toString('latin1', 0, 8) === 'QFI\xfb\0\0\0\x01';

export async function inspectQcow1(source: Source): Promise<Layer> {
  const header = await readWhole(source, 0, 48, 'its header');
  const numberAt = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64BE(at));
  if (header.readUInt32BE(36) !== 0) throw new BadImage('is encrypted. Decrypt it with `qemu-img convert`');
  const [virtualBytes, clusterBits, tableBits] = [numberAt(header, 24), header.readUInt8(32), header.readUInt8(33)];
  refuseIf(faultOfSize(virtualBytes));
  if (clusterBits < 9 || clusterBits > 16 || tableBits < 6 || tableBits > 13) throw absurdTables();
  const [clusterBytes, tableEntries, offsetBits] = [2 ** clusterBits, 2 ** tableBits, 63 - clusterBits];
  const entries = Math.ceil(virtualBytes / clusterBytes / tableEntries);
  await requireDataBelow(
    source,
    { offset: numberAt(header, 40), entries, tableEntries, offsetAt: numberAt },
    (bytes, at, index) => {
      const entry = bytes.readBigUInt64BE(at);
      const offset = Number(BigInt.asUintN(offsetBits, entry));
      const isCompressed = entry >> 63n === 1n;
      const packedBytes = Number(BigInt.asUintN(clusterBits, entry >> BigInt(offsetBits)));
      return offset && offset + (isCompressed ? packedBytes : usedOfBlock(virtualBytes, clusterBytes, index));
    },
  );
  if (numberAt(header, 8) === 0) return { virtualBytes };
  return { virtualBytes, parent: { name: await readName(source, numberAt(header, 8), header.readUInt32BE(16)) } };
}

const QED_FEATURE = { backingFile: 1, rawBacking: 4 };
const QED_ZERO_CLUSTER = 1;

export async function inspectQed(source: Source): Promise<Layer> {
  const header = await readWhole(source, 0, 64, 'its header');
  const numberAt = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64LE(at));
  const [virtualBytes, clusterBytes, features] = [numberAt(header, 48), header.readUInt32LE(4), header.readUInt8(16)];
  refuseIf(faultOfSize(virtualBytes));
  const tableEntries = (header.readUInt32LE(8) * clusterBytes) / 8;
  if (clusterBytes === 0 || clusterBytes % 4096 !== 0) throw absurdTables();
  const entries = Math.ceil(virtualBytes / clusterBytes / tableEntries);
  await requireDataBelow(
    source,
    { offset: numberAt(header, 40), entries, tableEntries, offsetAt: numberAt },
    (bytes, at, index) => {
      const offset = numberAt(bytes, at);
      return offset <= QED_ZERO_CLUSTER ? 0 : offset + usedOfBlock(virtualBytes, clusterBytes, index);
    },
  );
  if (!(features & QED_FEATURE.backingFile)) return { virtualBytes };
  const name = await readName(source, header.readUInt32LE(56), header.readUInt32LE(60));
  return { virtualBytes, parent: { name, raw: (features & QED_FEATURE.rawBacking) !== 0 } };
}
