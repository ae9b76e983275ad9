// Any bytes would do as a raw disk, and give a guest that runs and boots nothing. So a file is taken for one only if it
// has a partition table, a boot sector or a file system.
import {
  BadImage,
  faultOfSize,
  type Layer,
  NotADisk,
  refuseIf,
  requireBytes,
  SECTOR_BYTES,
  type Slice,
  type Source,
  type Tools,
} from './disk';
import { runTool } from './tool';

const UNPACK = 'Unpack it first';
export const OR_SAY_SO = 'If it is a raw disk all the same, give the format raw';

/** Each pattern is tried on the file's first bytes, read as Latin-1. */
const LOOKALIKES: readonly (readonly [pattern: RegExp, what: string, advice: string])[] = [
  [startsWith('04224d18'), 'an lz4 file', UNPACK],
  [startsWith('377abcaf271c'), 'a 7z file', UNPACK],
  [startsWith('526172211a'), 'a RAR file', UNPACK],
  [/^VMA\0/, 'a Proxmox backup', 'Take its disks out with `vma extract`'],
  [/^.{514}HdrS/s, 'a Linux kernel', 'An image is a whole disk'],
  [/^(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)/i, 'an HTML or XML page', 'Check where it came from'],
  [/^[\t\n\r -~]+$/, 'text', 'Check where it came from'],
];

function startsWith(hex: string): RegExp {
  return new RegExp(`^${hex.replace(/../g, '\\x$&')}`);
}

export const hasBootSector = (head: Buffer): boolean =>
  head.length >= SECTOR_BYTES && head.readUInt16BE(510) === 0x55aa;

/** What `blkid` finds in it, as `NAME=value`. */
async function contentsOf({ path, offset, sizeBytes }: Slice, tools: Tools): Promise<string[]> {
  const options = ['--probe', '--output=export', `--offset=${offset}`, `--size=${sizeBytes}`];
  const { status, words, output } = await runTool(tools, 'blkid', (pass) => [...options, pass(path, 'read')]);
  if (status === null) throw new BadImage(`cannot be looked into: ${words}`);
  return output.split('\n');
}

/** Throws unless a file that nobody said was raw can be taken for that. */
export async function requireRawDisk(source: Source, file: Slice, head: Buffer, tools: Tools): Promise<void> {
  const { sizeBytes } = source;
  const [, what, advice] = LOOKALIKES.find(([pattern]) => pattern.test(head.toString('latin1'))) ?? [];
  if (what) throw new NotADisk(`is ${what}, not a disk image that drover reads. ${advice}`);
  if (head.toString('latin1', 0, 6) === 'LUKS\xba\xbe')
    throw new BadImage(`is an encrypted LUKS volume. Decrypt it with \`qemu-img convert\`. ${OR_SAY_SO}`);
  const contents = hasBootSector(head) ? undefined : await contentsOf(file, tools);
  if (contents && !contents.some((line) => /^(PTTYPE=|USAGE=(filesystem|raid)$)/.test(line)))
    throw new NotADisk(`is not a disk image: it has no known header, partition table or file system. ${OR_SAY_SO}`);
  if (sizeBytes % SECTOR_BYTES !== 0)
    throw new BadImage(`is cut short: it looks like a raw disk, but ${sizeBytes} bytes are not whole sectors`);
}

export const PARTITION_ENTRIES = [446, 462, 478, 494];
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

export async function inspectRaw(source: Source): Promise<Layer> {
  refuseIf(faultOfSize(source.sizeBytes));
  const sectors = partitionedSectors(await source.read(0, 2 * SECTOR_BYTES));
  requireBytes(source, sectors * SECTOR_BYTES, 'its partition table');
  return { virtualBytes: source.sizeBytes };
}
