// Any bytes are a raw disk, so a mistake shows only by looking like something else, or by its partition table.
import { faultOfSize, refuseIf, REMAKE, requireBytes, SECTOR_BYTES, type Source } from './disk';

const UNPACK = 'Unpack it first';

/** Each pattern is tried on the file's first bytes, read as Latin-1. */
const LOOKALIKES: readonly (readonly [pattern: RegExp, what: string, advice: string])[] = [
  [startsWith('1f8b08'), 'a gzip file', UNPACK],
  [startsWith('fd377a585a00'), 'an xz file', UNPACK],
  [startsWith('28b52ffd'), 'a zstd file', UNPACK],
  [/^BZh[1-9]1AY&SY/, 'a bzip2 file', UNPACK],
  [startsWith('504b0304'), 'a zip file', UNPACK],
  [/^.{257}ustar/s, 'a tar file', `${UNPACK}, or import it if it is an exported instance`],
  [/^conectix/, 'a VHD image', REMAKE],
  [/^vhdxfile/, 'a VHDX image', REMAKE],
  [startsWith('7f10dabe', 64), 'a VDI image', REMAKE],
  [/^QED\0/, 'a QED image', REMAKE],
  [/^LUKS\xba\xbe/, 'an encrypted LUKS volume', 'Decrypt it with `qemu-img convert`'],
  [/^(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)/i, 'an HTML or XML page', 'Check where it came from'],
  [/^[\t\n\r -~]+$/, 'text', 'Check where it came from'],
];

function startsWith(hex: string, offset = 0): RegExp {
  return new RegExp(`^.{${offset}}${hex.replace(/../g, '\\x$&')}`, 's');
}

/** Why a file that nobody said was raw should not be taken for that. */
export async function faultOfGuess(source: Source, head: Buffer): Promise<string | undefined> {
  const { sizeBytes } = source;
  // A VHD of fixed size is a raw disk with a footer.
  const tail = await source.read(Math.max(0, sizeBytes - SECTOR_BYTES), 8);
  const text = tail.toString('latin1') === 'conectix' ? 'conectix' : head.toString('latin1');
  const [, what, advice] = LOOKALIKES.find(([pattern]) => pattern.test(text)) ?? [];
  if (what) return `is ${what}, not a qcow2, raw or VMDK image. ${advice}`;
  if (sizeBytes % SECTOR_BYTES === 0) return undefined;
  return `is not a qcow2 or VMDK image, and as a raw one it is cut short: ${sizeBytes} bytes are not whole sectors`;
}

const PARTITION_ENTRIES = [446, 462, 478, 494];
const PROTECTIVE_TYPE = 0xee;

/** How many sectors the disk has at least, going by its GPT or MBR. */
function partitionedSectors(head: Buffer): number {
  if (head.length < SECTOR_BYTES || head.readUInt16BE(510) !== 0x55aa) return 0;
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
  requireBytes(
    source,
    partitionedSectors(await source.read(0, 2 * SECTOR_BYTES)) * SECTOR_BYTES,
    'its partition table',
  );
  return source.sizeBytes;
}
