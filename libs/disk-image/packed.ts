// Many makers publish a disk compressed, as in `disk.raw.xz`.
import type { PassFile } from '#libs/jail';
import { BadImage, MIB, type Slice, type Tools } from './disk';
import { readStart } from './source';
import { runTool } from './tool';

/** Each program, by the first bytes of its files in hex. `pzstd` begins with a frame that is to be skipped. */
const PACKERS = {
  gzip: /^1f8b08/,
  xz: /^fd377a585a00/,
  zstd: /^(502a4d1804000000.{8})?28b52ffd/,
  bzip2: /^425a683[1-9]314159265359/,
};

export type Packer = keyof typeof PACKERS;

const OPTIONS: Readonly<Record<Packer, readonly string[]>> = {
  gzip: [],
  xz: ['--threads=0'],
  zstd: ['--long=30'],
  bzip2: [],
};

/** For data after the end, which is where OpenWrt puts its signature. */
const GZIP_WARNING = 2;

const isPacker = (name: string): name is Packer => name in PACKERS;

export const packerOf = (head: Buffer): Packer | undefined =>
  Object.keys(PACKERS)
    .filter(isPacker)
    .find((name) => PACKERS[name].test(head.toString('hex', 0, 16)));

/** A file that zstd is to write with holes, and the size that it must have. */
type SizedFile = Readonly<{ descriptor: number; sizeBytes: number }>;

export async function decompress(
  packer: Packer,
  input: AsyncIterable<Buffer>,
  output: ((chunk: Buffer) => Promise<void>) | SizedFile,
  tools: Tools,
): Promise<void> {
  const [flags, options] =
    typeof output === 'function'
      ? [[], { onOutput: output }]
      : [['--sparse'], { outputFile: output.descriptor, maxFileBytes: output.sizeBytes, workBytes: output.sizeBytes }];
  const { status, words } = await runTool(tools, packer, () => ['-dc', ...OPTIONS[packer], ...flags], {
    input,
    ...options,
  });
  if (status === 0 || (packer === 'gzip' && status === GZIP_WARNING)) return;
  throw new BadImage(`is damaged or cut short, and ${packer} cannot unpack it: ${words}`);
}

/** This much of a zstd file can stand for 512 GiB of zeros. */
const ZSTD_SAMPLE_BYTES = 16 * MIB;
const ZSTD_BLOCK = { raw: 0, repeat: 1, compressed: 2 };

/** Adds up what its frames say that they hold, or else their blocks that are not compressed. */
function leastBytesOfZstd(bytes: Buffer): number {
  let [total, at] = [0, 0];
  while (at + 18 <= bytes.length && bytes.toString('hex', at, at + 4) === '28b52ffd') {
    const flags = bytes.readUInt8(at + 4);
    const [isSingle, sizeCode] = [(flags >> 5) & 1, flags >> 6];
    at += 6 - isSingle + ((1 << (flags & 3)) >> 1);
    const stated = sizeCode === 3 ? Number(bytes.readBigUInt64LE(at)) : sizeCode === 2 ? bytes.readUInt32LE(at) : 0;
    at += sizeCode === 0 ? isSingle : 2 ** sizeCode;
    let [counted, isLast] = [0, false];
    while (!isLast && at + 3 <= bytes.length) {
      const header = bytes.readUIntLE(at, 3);
      const [type, size] = [(header >> 1) & 3, header >> 3];
      if (type !== ZSTD_BLOCK.compressed) counted += size;
      at += 3 + (type === ZSTD_BLOCK.repeat ? 1 : size);
      isLast = (header & 1) === 1;
    }
    total += Math.max(stated, counted);
    at += flags & 4;
  }
  return total;
}

/** What a zstd file unpacks to, if each of its frames says so. zstd holds them to that. */
export async function statedBytesOfZstd(file: Slice, tools: Tools): Promise<number | undefined> {
  if (file.offset !== 0) return undefined;
  const argsOf = (pass: PassFile): string[] => ['--list', '--verbose', '--force', pass(file.path, 'read')];
  const { status, output } = await runTool(tools, 'zstd', argsOf, { workBytes: file.sizeBytes });
  const stated = /^Decompressed Size: .*\((\d+) B\)/m.exec(output)?.[1];
  return status === 0 && stated !== undefined ? Number(stated) : undefined;
}

/** The least that it unpacks to, as far as that shows without unpacking it. */
export async function leastBytesOf(packer: Packer, file: Slice, tools: Tools): Promise<number> {
  if (packer === 'zstd') return leastBytesOfZstd(await readStart(file, ZSTD_SAMPLE_BYTES));
  if (packer !== 'xz' || file.offset !== 0) return 0;
  const { output } = await runTool(tools, 'xz', (pass) => ['--robot', '--list', pass(file.path, 'read')]);
  return Number(/^totals(?:\t\d+){3}\t(\d+)/m.exec(output)?.[1] ?? 0);
}
