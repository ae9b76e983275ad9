import { type IMAGE_FORMATS, MAX_DISK_MIB } from '#libs/domain';
import { Failure } from '#libs/runtime';

export const SECTOR_BYTES = 512;
export const MIB = 2 ** 20;

export type ImageFormat = (typeof IMAGE_FORMATS)[number];
export type DiskFormat = Exclude<ImageFormat, 'iso'>;

/** An image that has passed inspection. */
export type Disk = Readonly<{ format: DiskFormat; virtualMiB: number }>;

/** The bytes of an image. A read past the end gives what there is. */
export type Source = Readonly<{ sizeBytes: number; read(offset: number, length: number): Promise<Buffer> }>;

/** One that a program can be asked about. */
export type NamedSource = Source & Readonly<{ path: string; signal: AbortSignal | undefined }>;

/** Its message follows the image's name, as in "is cut short". It never quotes the image, which may be a secret. */
export class BadImage extends Failure {}

export const REMAKE = 'Make it anew with `qemu-img convert -O qcow2`';
export const FLATTEN = 'An image must stand alone: flatten it with `qemu-img convert -O qcow2`';

export const cutShort = (evidence: string): BadImage => new BadImage(`is cut short: ${evidence}. Copy it again`);

export function requireBytes({ sizeBytes }: Source, end: number, what: string): void {
  if (end > sizeBytes) throw cutShort(`it has ${sizeBytes} bytes, but ${what} reaches byte ${end}`);
}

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
