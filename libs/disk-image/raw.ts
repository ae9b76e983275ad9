// Any bytes would do as a raw disk, and give a guest that runs and boots nothing. So a file is taken for one only if it
// has a partition table, a boot sector or a file system.
import { faultOfSize, type NamedSource, refuseIf, REMAKE, requireBytes, SECTOR_BYTES, type Source } from './disk';
import { runTool, timeoutMsFor } from './tool';

const UNPACK = 'Unpack it first';
const OR_SAY_SO = 'If it is a raw disk all the same, give the format raw';

/** Each pattern is tried on the file's first bytes, read as Latin-1. */
const LOOKALIKES: readonly (readonly [pattern: RegExp, what: string, advice: string])[] = [
  [startsWith('04224d18'), 'an lz4 file', UNPACK],
  [startsWith('377abcaf271c'), 'a 7z file', UNPACK],
  [startsWith('504b0304'), 'a zip file', UNPACK],
  [/^.{257}ustar/s, 'a tar file or an OVA', `${UNPACK}, or import it if it is an exported instance`],
  [/^VMA\0/, 'a Proxmox backup', 'Take its disks out with `vma extract`'],
  [/^QED\0/, 'a QED image', REMAKE],
  [/^Bochs Virtual HD/, 'a Bochs image', REMAKE],
  [/^LUKS\xba\xbe/, 'an encrypted LUKS volume', 'Decrypt it with `qemu-img convert`'],
  [/^.{514}HdrS/s, 'a Linux kernel', 'An image is a whole disk'],
  [/^(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)/i, 'an HTML or XML page', 'Check where it came from'],
  [/^[\t\n\r -~]+$/, 'text', 'Check where it came from'],
];

function startsWith(hex: string): RegExp {
  return new RegExp(`^${hex.replace(/../g, '\\x$&')}`);
}

const hasBootSector = (head: Buffer): boolean => head.length >= SECTOR_BYTES && head.readUInt16BE(510) === 0x55aa;

/** What `blkid` finds in it, as `NAME=value`. */
async function contentsOf({ path, signal }: NamedSource): Promise<string[]> {
  const limits = { timeoutMs: await timeoutMsFor(path), signal };
  return (await runTool(['blkid', '--probe', '--output', 'export', '--', path], limits)).output.split('\n');
}

/** Why a file that nobody said was raw should not be taken for that. */
export async function faultOfGuess(source: NamedSource, head: Buffer): Promise<string | undefined> {
  const { sizeBytes } = source;
  const [, what, advice] = LOOKALIKES.find(([pattern]) => pattern.test(head.toString('latin1'))) ?? [];
  if (what) return `is ${what}, not a disk image that drover reads. ${advice}`;
  // Its data may well start with a partition table, but it leaves out the empty parts.
  const tail = await source.read(Math.max(0, sizeBytes - SECTOR_BYTES), 4);
  if (tail.toString('latin1') === 'koly') return `is a DMG image, not a disk image that drover reads. ${REMAKE}`;
  const contents = hasBootSector(head) ? undefined : await contentsOf(source);
  if (contents?.some((line) => /^TYPE=(iso9660|udf)$/.test(line)))
    return 'is an ISO of a CD or DVD, which does not boot as a disk. Upload it as an image, and give it as a CD';
  if (contents && !contents.some((line) => /^(PTTYPE=|USAGE=(filesystem|raid)$)/.test(line)))
    return `is not a disk image: it has no known header, partition table or file system. ${OR_SAY_SO}`;
  if (sizeBytes % SECTOR_BYTES === 0) return undefined;
  return `is cut short: it looks like a raw disk, but ${sizeBytes} bytes are not whole sectors`;
}

const PARTITION_ENTRIES = [446, 462, 478, 494];
const PROTECTIVE_TYPE = 0xee;

/** How many sectors the disk has at least, going by its GPT or MBR. */
function partitionedSectors(head: Buffer): number {
  if (!hasBootSector(head)) return 0;
  if (head.length >= 2 * SECTOR_BYTES && head.toString('latin1', 512, 520) === 'EFI PART') {
    return Number(head.readBigUInt64LE(SECTOR_BYTES + 32)) + 1;
  }
  // A boot sector without a table has code or text here.
  if (PARTITION_ENTRIES.some((at) => (head.readUInt8(at) & 0x7f) !== 0)) return 0;
  const used = PARTITION_ENTRIES.filter((at) => ![0, PROTECTIVE_TYPE].includes(head.readUInt8(at + 4)));
  return Math.max(0, ...used.map((at) => head.readUInt32LE(at + 8) + head.readUInt32LE(at + 12)));
}

/** Gives the size of the disk in bytes. */
export async function inspectRaw(source: Source): Promise<number> {
  refuseIf(faultOfSize(source.sizeBytes));
  const sectors = partitionedSectors(await source.read(0, 2 * SECTOR_BYTES));
  requireBytes(source, sectors * SECTOR_BYTES, 'its partition table');
  return source.sizeBytes;
}
