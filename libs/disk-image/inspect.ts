import { type FileHandle, open } from 'node:fs/promises';
import { BadImage, type Disk, type DiskFormat, MIB, type NamedSource, refuseIf, type Source } from './disk';
import { foreignFormatOf, inspectForeign } from './foreign';
import { inspectQcow2, isQcow2 } from './qcow2';
import { faultOfGuess, inspectRaw } from './raw';
import { inspectVmdk, isVmdk } from './vmdk';

const HEAD_BYTES = 4096;

const INSPECTORS: Readonly<Record<DiskFormat, (source: NamedSource, format: DiskFormat) => Promise<number>>> = {
  qcow2: inspectQcow2,
  vmdk: inspectVmdk,
  raw: inspectRaw,
  vhd: inspectForeign,
  vhdx: inspectForeign,
  vdi: inspectForeign,
  parallels: inspectForeign,
};

async function formatOf(source: NamedSource, stated: DiskFormat | undefined): Promise<DiskFormat> {
  if (stated === 'raw') return stated;
  const head = await source.read(0, HEAD_BYTES);
  const found = isQcow2(head) ? 'qcow2' : isVmdk(head) ? 'vmdk' : await foreignFormatOf(source, head);
  if (stated !== undefined && stated !== found)
    throw new BadImage(`is not a ${stated} image${found ? `: it looks like ${found}` : ''}`);
  if (!found) refuseIf(await faultOfGuess(source, head));
  return found ?? 'raw';
}

async function sourceOf(file: FileHandle): Promise<Source> {
  const read = async (position: number, length: number): Promise<Buffer> => {
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(length), position });
    return buffer.subarray(0, bytesRead);
  };
  const { size } = await file.stat();
  if (size === 0) throw new BadImage('is empty');
  return { sizeBytes: size, read };
}

const diskOf = (format: DiskFormat, virtualBytes: number): Disk => ({
  format,
  virtualMiB: Math.ceil(virtualBytes / MIB),
});

/** Throws `BadImage` unless the image is whole, stands alone, and is safe for QEMU to open in the format given back. */
export async function inspectFile(path: string, stated?: DiskFormat, signal?: AbortSignal): Promise<Disk> {
  const file = await open(path);
  try {
    const source = { ...(await sourceOf(file)), path, signal };
    const format = await formatOf(source, stated);
    return diskOf(format, await INSPECTORS[format](source, format));
  } finally {
    await file.close();
  }
}

/** The same for a blob, which has passed once, and may have no path by now. */
export const inspectOpenFile = async (file: FileHandle, format: 'qcow2'): Promise<Disk> =>
  diskOf(format, await inspectQcow2(await sourceOf(file)));
