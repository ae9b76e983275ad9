import { type FileHandle, open } from 'node:fs/promises';
import {
  BadImage,
  type Disk,
  type DiskFormat,
  type ImageFormat,
  MIB,
  type NamedSource,
  refuseIf,
  type Source,
} from './disk';
import { foreignFormatOf, inspectForeign } from './foreign';
import { inspectIso, ISO_HEAD_BYTES, isIso } from './iso';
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

type Iso = Readonly<{ format: 'iso'; virtualMiB: number }>;

/** A disk's own header counts first: a VHD of fixed size may hold a hybrid ISO. */
async function holdsIso(source: Source): Promise<boolean> {
  const head = await source.read(0, ISO_HEAD_BYTES);
  return isIso(head) && !isQcow2(head) && !isVmdk(head) && !(await foreignFormatOf(source, head));
}

/** The same for an image, which may be an ISO too. */
export async function inspectImage(path: string, stated?: ImageFormat, signal?: AbortSignal): Promise<Disk | Iso> {
  if (stated !== undefined && stated !== 'iso') return inspectFile(path, stated, signal);
  const file = await open(path);
  try {
    const source = await sourceOf(file);
    if (await holdsIso(source)) return { format: 'iso', virtualMiB: Math.ceil((await inspectIso(source)) / MIB) };
  } finally {
    await file.close();
  }
  if (stated) throw new BadImage('is not an ISO: it has neither an ISO 9660 nor a UDF file system');
  return inspectFile(path, undefined, signal);
}

/** The same for a blob, which has passed once, and may have no path by now. */
export const inspectOpenFile = async (file: FileHandle, format: 'qcow2'): Promise<Disk> =>
  diskOf(format, await inspectQcow2(await sourceOf(file)));
