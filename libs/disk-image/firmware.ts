// Tells from a disk's first sectors how it boots, and what it probably holds.
import type { OpenedDisk } from './chain';
import { SECTOR_BYTES, type Tools } from './disk';
import { readDiskStart } from './qemu-img';
import { hasBootSector, PARTITION_ENTRIES } from './raw';
import { readStart } from './source';

/** A GPT's table of 128 entries ends well within this. */
const START_BYTES = 64 * 1024;
const BOOT_CODE_BYTES = 440;

/** A GPT's types, by the first bytes of each GUID as it is stored, and an MBR's. */
const TYPES = {
  efi: ['28732ac1', 'ef'],
  biosBoot: ['48616821', '9d6bbd83'],
  windows: ['16e3c9e3', 'a4bb94de', '07', '27'],
  linux: ['af3dc60f', 'e3bc684f', '79d3d6e6', '83', '8e'],
};

type BootSigns = Readonly<{ needsUefi: boolean; isWindows: boolean }>;

type Partition = Readonly<{ type: string; isLegacyBootable: boolean }>;

function gptPartitions(start: Buffer): Partition[] | undefined {
  if (start.length < 2 * SECTOR_BYTES || start.toString('latin1', 512, 520) !== 'EFI PART') return undefined;
  const first = Number(start.readBigUInt64LE(512 + 72)) * SECTOR_BYTES;
  const [count, entryBytes] = [
    Math.min(128, start.readUInt32LE(512 + 80)),
    Math.max(128, start.readUInt32LE(512 + 84)),
  ];
  return Array.from({ length: count }, (_, index) => first + index * entryBytes)
    .filter((at) => at + 128 <= start.length)
    .map((at) => ({ type: start.toString('hex', at, at + 4), isLegacyBootable: (start.readUInt8(at + 48) & 4) !== 0 }));
}

/** Windows writes boot code to a GPT disk too, so there it counts only with a partition that it could go on to. */
function bootSignsOf(start: Buffer): BootSigns {
  if (!hasBootSector(start)) return { needsUefi: false, isWindows: false };
  const gpt = gptPartitions(start);
  const partitions =
    gpt ?? PARTITION_ENTRIES.map((at) => ({ type: start.toString('hex', at + 4, at + 5), isLegacyBootable: true }));
  const has = (types: readonly string[]): boolean => partitions.some(({ type }) => types.includes(type));
  const code = start.subarray(0, BOOT_CODE_BYTES);
  const canGoOn = has(TYPES.biosBoot) || code.includes('GRUB') || partitions.some((each) => each.isLegacyBootable);
  return {
    needsUefi: has(TYPES.efi) && !(code.some(Boolean) && canGoOn),
    isWindows: has(TYPES.windows) && !has(TYPES.linux),
  };
}

export async function readBootSigns({ source, virtualBytes }: OpenedDisk, tools: Tools): Promise<BootSigns> {
  const length = Math.min(START_BYTES, virtualBytes);
  return bootSignsOf(
    await (source.format === 'raw' ? readStart(source.file, length) : readDiskStart(source, length, tools)),
  );
}
