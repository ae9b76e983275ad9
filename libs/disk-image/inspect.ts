// Tells the format of one file by its content, and checks that it is whole.
import type { FileHandle } from 'node:fs/promises';
import {
  BadImage,
  type DiskFormat,
  faultOfSize,
  type Layer,
  MIB,
  NotADisk,
  refuseIf,
  requireBytes,
  SECTOR_BYTES,
  type Slice,
  type Source,
  type Tools,
} from './disk';
import { ISO_HEAD_BYTES, isIso } from './iso';
import { inspectQcow1, inspectQed, isQcow1 } from './old-qemu';
import { packerOf } from './packed';
import { inspectParallels } from './parallels';
import { faultOfQcow2Header, inspectQcow2, isQcow2 } from './qcow2';
import { measure } from './qemu-img';
import { hasBootSector, inspectRaw, requireRawDisk } from './raw';
import { sourceOf, withSource } from './source';
import { isTar } from './tar';
import { inspectVdi } from './vdi';
import { inspectVhd, isVhdFooter } from './vhd';
import { inspectVhdx } from './vhdx';
import { inspectVmdk, isVmdk } from './vmdk';
import { isZip } from './zip';

const HEAD_BYTES = 4096;

/** A format that the file must have, or `header-or-raw` if something says that it is a disk, but not of which format. */
export type Stated = DiskFormat | 'header-or-raw' | undefined;

export class IsIso extends NotADisk {}

const startsWith = (pattern: RegExp) => (head: Buffer) => pattern.test(head.toString('latin1'));

/** In the order in which they are tried. A VHD of fixed size, and a DMG, show only in their last sector. */
const SIGNATURES: readonly (readonly [DiskFormat, (head: Buffer, tail: Buffer) => boolean])[] = [
  ['qcow', isQcow1],
  ['qcow2', isQcow2],
  ['vmdk', isVmdk],
  ['vhdx', startsWith(/^vhdxfile/)],
  ['parallels', startsWith(/^(WithoutFreeSpace|WithouFreSpacExt)/)],
  ['vdi', (head) => head.toString('hex', 64, 68) === '7f10dabe'],
  ['qed', startsWith(/^QED\0/)],
  ['bochs', startsWith(/^Bochs Virtual HD Image\0/)],
  ['cloop', startsWith(/^#!\/bin\/sh\n#V2\.0 Format\n/)],
  ['vhd', (head, tail) => isVhdFooter(head) || isVhdFooter(tail)],
  ['dmg', (_head, tail) => tail.toString('latin1', 0, 4) === 'koly'],
];

/** QEMU is asked about the rest. Its drivers for them open no other file. */
const INSPECTORS: Partial<Record<DiskFormat, (source: Source) => Promise<Layer>>> = {
  raw: inspectRaw,
  qcow2: inspectQcow2,
  qcow: inspectQcow1,
  qed: inspectQed,
  vmdk: inspectVmdk,
  vhd: inspectVhd,
  vhdx: inspectVhdx,
  vdi: inspectVdi,
  parallels: inspectParallels,
};

async function signatureOf(source: Source, head: Buffer): Promise<DiskFormat | undefined> {
  const tail = await source.read(Math.max(0, source.sizeBytes - SECTOR_BYTES), SECTOR_BYTES);
  return SIGNATURES.find(([, matches]) => matches(head, tail))?.[0];
}

type Peek = Readonly<{ format: DiskFormat; virtualBytes: number; hasParent: boolean }>;

/** What its header says, if it takes no program to tell that, and the file is not packed. */
export function peekDisk(file: Slice, stated: 'raw' | 'header-or-raw' | undefined): Promise<Peek | undefined> {
  return withSource(file, async (source) => {
    const head = await source.read(0, HEAD_BYTES);
    if (packerOf(head) || isZip(head) || isTar(head) || isIso(await source.read(0, ISO_HEAD_BYTES))) return undefined;
    const found = stated === 'raw' ? stated : await signatureOf(source, head);
    const format = found ?? (stated || hasBootSector(head) ? 'raw' : undefined);
    const layer = format && (await INSPECTORS[format]?.(source));
    return (
      format && layer && { format, virtualBytes: layer.virtualBytes, hasParent: !!(layer.parent ?? layer.dataFile) }
    );
  });
}

async function formatOf(source: Source, file: Slice, stated: Stated, tools: Tools): Promise<DiskFormat> {
  if (stated === 'raw') return stated;
  const head = await source.read(0, HEAD_BYTES);
  const found = await signatureOf(source, head);
  if (stated === 'header-or-raw') return found ?? 'raw';
  if (stated !== undefined && stated !== found)
    throw new NotADisk(`is not a ${stated} image${found ? `: it looks like ${found}` : ''}`);
  if (found) return found;
  if (isIso(await source.read(0, ISO_HEAD_BYTES)))
    throw new IsIso(
      'is an ISO of a CD or DVD, which does not boot as a disk. Upload it as an image, and give it as a CD',
    );
  await requireRawDisk(source, file, head, tools);
  return 'raw';
}

async function askQemu(source: Source, format: DiskFormat, file: Slice, tools: Tools): Promise<Layer> {
  const { virtualBytes, dataEnd } = await measure({ format, file }, tools);
  refuseIf(faultOfSize(virtualBytes));
  requireBytes(source, dataEnd, 'its data');
  return { virtualBytes };
}

/** Throws `BadImage` unless the file is whole, and safe for QEMU to open in the format given back. */
export function inspectLayer(
  file: Slice,
  stated: Stated,
  tools: Tools,
): Promise<Layer & Readonly<{ format: DiskFormat }>> {
  const inspect = async (source: Source): Promise<Layer & Readonly<{ format: DiskFormat }>> => {
    if (source.sizeBytes === 0) throw new NotADisk('is empty');
    const format = await formatOf(source, file, stated, tools);
    return { format, ...(await (INSPECTORS[format]?.(source) ?? askQemu(source, format, file, tools))) };
  };
  return withSource(file, inspect, tools.signal);
}

/** Measures a blob, which has passed once, and may have no path by now. */
export async function inspectOpenFile(
  file: FileHandle,
  format: 'qcow2',
): Promise<Readonly<{ format: DiskFormat; virtualMiB: number }>> {
  const source = sourceOf(file, { offset: 0, sizeBytes: (await file.stat()).size });
  if (source.sizeBytes === 0) throw new BadImage('is empty');
  refuseIf(faultOfQcow2Header(await source.read(0, HEAD_BYTES)));
  return { format, virtualMiB: Math.ceil((await inspectQcow2(source)).virtualBytes / MIB) };
}
