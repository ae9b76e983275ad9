// The image of a CD or a DVD: ISO 9660, UDF, or both. QEMU reads it as plain sectors, so nothing in it can refer to
// another file. It is only checked for being whole, since an installer finds that out late, and says little.
import { readWhole, requireBytes, type Source } from './disk';

const SECTOR_BYTES = 2048;

/** The sectors before it are free for a partition table, which lets a hybrid image boot from a USB stick too. */
const FIRST_DESCRIPTOR = 16 * SECTOR_BYTES;
const MAX_DESCRIPTORS = 32;

export const ISO_HEAD_BYTES = FIRST_DESCRIPTOR + MAX_DESCRIPTORS * SECTOR_BYTES;

const PRIMARY_VOLUME = 1;
const UDF_ANCHOR = { sector: 256, tag: 2 };
const UDF_PARTITION_TAG = 5;

const sectorsOf = (bytes: Buffer): Buffer[] =>
  Array.from({ length: Math.floor(bytes.length / SECTOR_BYTES) }, (_, index) =>
    bytes.subarray(index * SECTOR_BYTES, (index + 1) * SECTOR_BYTES),
  );

const descriptorsOf = (head: Buffer): Buffer[] => sectorsOf(head.subarray(FIRST_DESCRIPTOR, ISO_HEAD_BYTES));

const standardOf = (descriptor: Buffer): string => descriptor.toString('latin1', 1, 6);

/** Goes by the first `ISO_HEAD_BYTES` of a file. */
export const isIso = (head: Buffer): boolean => /^(CD001|BEA01)$/.test(standardOf(head.subarray(FIRST_DESCRIPTOR)));

/** Where its last partition ends. A Windows image has next to nothing in its ISO 9660 part. */
async function endOfUdf(source: Source): Promise<number> {
  const anchor = await readWhole(source, UDF_ANCHOR.sector * SECTOR_BYTES, SECTOR_BYTES, 'its UDF file system');
  if (anchor.readUInt16LE(0) !== UDF_ANCHOR.tag) return 0;
  const length = Math.min(anchor.readUInt32LE(16), MAX_DESCRIPTORS * SECTOR_BYTES);
  const sequence = await readWhole(source, anchor.readUInt32LE(20) * SECTOR_BYTES, length, 'its UDF file system');
  const partitions = sectorsOf(sequence).filter((sector) => sector.readUInt16LE(0) === UDF_PARTITION_TAG);
  return Math.max(0, ...partitions.map((each) => (each.readUInt32LE(188) + each.readUInt32LE(192)) * SECTOR_BYTES));
}

/** Gives its size in bytes. */
export async function inspectIso(source: Source): Promise<number> {
  requireBytes(source, FIRST_DESCRIPTOR + SECTOR_BYTES, 'its first volume descriptor');
  const descriptors = descriptorsOf(await source.read(0, ISO_HEAD_BYTES));
  const primary = descriptors.find((each) => standardOf(each) === 'CD001' && each[0] === PRIMARY_VOLUME);
  if (primary) requireBytes(source, primary.readUInt32LE(80) * primary.readUInt16LE(128), 'its ISO 9660 file system');
  if (descriptors.some((each) => /^NSR0[23]$/.test(standardOf(each))))
    requireBytes(source, await endOfUdf(source), 'its UDF file system');
  return source.sizeBytes;
}
