import { type FileHandle, open } from 'node:fs/promises';
import { BadImage, type Disk, type DiskFormat, MIB, refuseIf, type Source } from './disk';
import { inspectQcow2, isQcow2 } from './qcow2';
import { faultOfGuess, inspectRaw } from './raw';
import { inspectVmdk, isVmdk } from './vmdk';

const HEAD_BYTES = 4096;

const inspectors = { qcow2: inspectQcow2, vmdk: inspectVmdk, raw: inspectRaw };

async function formatOf(source: Source, stated: DiskFormat | undefined): Promise<DiskFormat> {
  if (stated === 'raw') return stated;
  const head = await source.read(0, HEAD_BYTES);
  const found = isQcow2(head) ? 'qcow2' : isVmdk(head) ? 'vmdk' : 'raw';
  if (found === 'raw') refuseIf(await faultOfGuess(source, head));
  if (stated !== undefined && stated !== found) throw new BadImage(`is not a ${stated} image: it looks like ${found}`);
  return found;
}

/** Throws `BadImage` unless the image is whole, stands alone, and is safe for QEMU to open in the format given back. */
async function inspect(source: Source, stated?: DiskFormat): Promise<Disk> {
  if (source.sizeBytes === 0) throw new BadImage('is empty');
  const format = await formatOf(source, stated);
  return { format, virtualMiB: Math.ceil((await inspectors[format](source)) / MIB) };
}

export async function inspectOpenFile(file: FileHandle, stated?: DiskFormat): Promise<Disk> {
  const read = async (position: number, length: number): Promise<Buffer> => {
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(length), position });
    return buffer.subarray(0, bytesRead);
  };
  return inspect({ sizeBytes: (await file.stat()).size, read }, stated);
}

export async function inspectFile(path: string, stated?: DiskFormat): Promise<Disk> {
  const file = await open(path);
  return inspectOpenFile(file, stated).finally(() => file.close());
}
