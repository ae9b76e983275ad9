// Decides which blocks of a disk must be read. Whatever is in doubt is read.
import { ID_BYTES, idAt, type TreeFile } from '#libs/restic';
import { BLOCK_BYTES, blockCountOf, blockLength, bufferOf, ZERO_ID_BYTES, zeroTestOf } from './blocks';

/** A byte for each block: whether it may hold anything but zeros, and whether it may have changed since the parent. */
export type DiskMap = Readonly<{ bytes: number; hasData: Uint8Array; isChanged: Uint8Array }>;

/** What the store knows of a blob. `lengthOf` gives `undefined` if nothing. */
export type Known = Readonly<{ has(id: Uint8Array): boolean; lengthOf(id: Uint8Array): number | undefined }>;

/** `ids` is complete but for the blocks `toRead`. `hasZeros` says whether it needs the block of zeros. */
export type Plan = Readonly<{ ids: Buffer; toRead: Uint32Array; readBytes: number; hasZeros: boolean }>;

export function markBlocks(map: Uint8Array, offset: number, length: number): void {
  if (length > 0) map.fill(1, Math.floor(offset / BLOCK_BYTES), blockCountOf(offset + length));
}

export const changesFromBits = (bits: Buffer, count: number): Uint8Array =>
  new Uint8Array(count).map((_, block) => ((bits[block >> 3] ?? 0xff) >> (block & 7)) & 1);

function isCutAtOurOffsets({ bytes, ids }: TreeFile, known: Known): boolean {
  const [count, isZero, list] = [blockCountOf(bytes), zeroTestOf(ids), bufferOf(ids)];
  if (ids.length !== count * ID_BYTES) return false;
  for (let block = 0; block < count; block++) {
    const length = isZero(block) ? BLOCK_BYTES : known.lengthOf(idAt(list, block));
    if (length !== undefined && length !== blockLength(block, bytes)) return false;
  }
  return true;
}

export function planDisk({ bytes, hasData, isChanged }: DiskMap, parent: TreeFile | undefined, known: Known): Plan {
  const count = blockCountOf(bytes);
  const old = parent && isCutAtOurOffsets(parent, known) ? parent : { bytes: 0, ids: new Uint8Array() };
  const [oldIds, wasZero] = [bufferOf(old.ids), zeroTestOf(old.ids)];
  const [whole, wholeInBoth] = [Math.floor(bytes / BLOCK_BYTES), Math.floor(Math.min(bytes, old.bytes) / BLOCK_BYTES)];
  const ids = Buffer.allocUnsafeSlow(count * ID_BYTES).fill(ZERO_ID_BYTES);
  const toRead = new Uint32Array(count);
  let [reads, readBytes, hasZeros] = [0, 0, false];
  for (let block = 0; block < count; block++) {
    const isSame = block < wholeInBoth && !isChanged[block];
    if ((block < whole && !hasData[block]) || (isSame && wasZero(block))) {
      hasZeros = true;
    } else if (isSame && known.has(idAt(oldIds, block))) {
      ids.set(idAt(oldIds, block), block * ID_BYTES);
    } else {
      toRead[reads++] = block;
      readBytes += blockLength(block, bytes);
    }
  }
  return { ids, toRead: toRead.subarray(0, reads), readBytes, hasZeros };
}
