import { type IMAGE_FORMATS, MAX_DISK_MIB } from '#libs/domain';
import type { Jail } from '#libs/jail';
import { Failure } from '#libs/runtime';

export const SECTOR_BYTES = 512;
export const MIB = 2 ** 20;

export type ImageFormat = (typeof IMAGE_FORMATS)[number];
export type DiskFormat = Exclude<ImageFormat, 'iso'>;

/** What work on a file from outside needs. `draft` gives a new path to write to, which the caller clears away. */
export type Tools = Readonly<{ jail: Jail; draft: () => string; signal?: AbortSignal | undefined }>;

/** A whole file, or the part of an archive that a member lies in. */
export type Slice = Readonly<{ path: string; offset: number; sizeBytes: number }>;

/** One of the files that a VMDK's descriptor lists. `startSector` is where a flat one's data begins in its file. */
export type ExtentLayout = Readonly<{ type: 'FLAT' | 'SPARSE' | 'SESPARSE'; sectors: number; startSector: number }>;

/** A VMDK's id changes with its content, and a child records its parent's. */
export type ContentIds = Readonly<{ own: string; parent: string }>;

/** All that QEMU needs to read a disk that has passed inspection. It is plain JSON. */
export type DiskSource = Readonly<{
  format: DiskFormat;
  file: Slice;
  /** In place of `file`, for a VMDK whose descriptor is a file of its own. */
  split?: Readonly<{ ids: ContentIds; extents: readonly (ExtentLayout & Readonly<{ file: Slice }>)[] }>;
  dataFile?: Slice;
  /** A qcow2 overlay on the bytes of `file`, with what the replay of its log wrote. */
  replayed?: string;
  backing?: DiskSource;
}>;

/** What the inspection of one file finds. The files that it names have not been looked for. */
export type Layer = Readonly<{
  virtualBytes: number;
  parent?: Readonly<{ name: string; raw?: boolean }>;
  dataFile?: Readonly<{ name: string; neededBytes: number }>;
  ids?: ContentIds;
  /** One with no name is all zeros. */
  extents?: readonly (ExtentLayout & Readonly<{ name?: string }>)[];
  /** The disk is the start of the file, as it is. */
  isFlat?: boolean;
  hasLog?: boolean;
}>;

/** The bytes of an image. A read past the end gives what there is. */
export type Source = Readonly<{ sizeBytes: number; read(offset: number, length: number): Promise<Buffer> }>;

/** Its message follows the image's name, as in "is cut short". It never quotes the image, which may be a secret. */
export class BadImage extends Failure {
  /** Which of several files it is about, and which other file that one names. Both are text from outside. */
  file: string | undefined;
  reference: string | undefined;
}

/** It may be a README that came with a disk. */
export class NotADisk extends BadImage {}

export class TooLarge extends BadImage {}

/** Has a refusal say which file it is about, unless it does. */
export const blaming = <T>(file: string, work: Promise<T>): Promise<T> =>
  work.catch((error: unknown) => {
    if (error instanceof BadImage) error.file ??= file;
    throw error;
  });

export const outOfRoom = (words: string): Error => Object.assign(new Error(words), { code: 'ENOSPC' });

export const roundUp = (bytes: number, unitBytes: number): number => Math.ceil(bytes / unitBytes) * unitBytes;

export const sizeInWords = (bytes: number): string =>
  bytes < 1024 * MIB ? `${Math.ceil(bytes / MIB)} MiB` : `${Math.ceil((10 * bytes) / (1024 * MIB)) / 10} GiB`;

export const REMAKE = 'Make it anew with `qemu-img convert -O qcow2`';
export const FLATTEN = 'An image must stand alone: flatten it with `qemu-img convert -O qcow2`';

export const absurdTables = (): BadImage => new BadImage(`claims absurd tables. ${REMAKE}`);

export const differencing = (): BadImage =>
  new BadImage('refers to another file: it is a differencing disk. Merge it into its parent first');

export const cutShort = (evidence: string): BadImage => new BadImage(`is cut short: ${evidence}. Copy it again`);

export function requireBytes({ sizeBytes }: Source, end: number, what: string): void {
  if (end > sizeBytes) throw cutShort(`it has ${sizeBytes} bytes, but ${what} reaches byte ${end}`);
}

const MAX_NAME_BYTES = 1024;

/** The name of another file. */
export const readName = async (source: Source, offset: number, length: number): Promise<string> =>
  (await readWhole(source, offset, Math.min(length, MAX_NAME_BYTES), 'its header')).toString();

export async function readWhole(source: Source, offset: number, length: number, what: string): Promise<Buffer> {
  requireBytes(source, offset + length, what);
  return source.read(offset, length);
}

export function faultOfSize(virtualBytes: number): string | undefined {
  if (virtualBytes === 0) return 'claims a size of 0 bytes';
  const claimedMiB = Math.ceil(virtualBytes / MIB);
  if (claimedMiB <= MAX_DISK_MIB) return undefined;
  return `claims an absurd size: ${claimedMiB} MiB, where a disk has at most ${MAX_DISK_MIB} MiB`;
}

export function refuseIf(fault: string | undefined): void {
  if (fault !== undefined) throw new BadImage(fault);
}
