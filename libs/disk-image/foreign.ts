// The disks of Hyper-V, Azure, VirtualBox and Parallels. QEMU's drivers for them open no other file, so QEMU is asked
// what they hold. It would read what is missing from a short file, or from a child without its parent, as zeros.
import {
  BadImage,
  cutShort,
  type DiskFormat,
  faultOfSize,
  type NamedSource,
  refuseIf,
  requireBytes,
  SECTOR_BYTES,
  type Source,
} from './disk';
import { parallelsDataEnd } from './parallels';
import { measure } from './qemu-img';

const VHD_COOKIE = 'conectix';
const VHD_TYPE_OFFSET = 60;
const VHD_DIFFERENCING = 4;

const footerOf = (source: Source): Promise<Buffer> =>
  source.read(Math.max(0, source.sizeBytes - SECTOR_BYTES), SECTOR_BYTES);

const isVhdFooter = (bytes: Buffer): boolean => bytes.toString('latin1', 0, VHD_COOKIE.length) === VHD_COOKIE;

export async function foreignFormatOf(source: Source, head: Buffer): Promise<DiskFormat | undefined> {
  const text = head.toString('latin1');
  if (text.startsWith('vhdxfile')) return 'vhdx';
  if (/^(WithoutFreeSpace|WithouFreSpacExt)/.test(text)) return 'parallels';
  if (head.toString('hex', 64, 68) === '7f10dabe') return 'vdi';
  // A VHD of fixed size is a raw disk with a footer.
  return isVhdFooter(head) || isVhdFooter(await footerOf(source)) ? 'vhd' : undefined;
}

async function checkVhd(source: Source): Promise<void> {
  const footer = await footerOf(source);
  if (footer.length < SECTOR_BYTES || !isVhdFooter(footer)) throw cutShort('its footer is missing');
  // QEMU goes by the copy at the start, if there is one.
  const copies = [footer, await source.read(0, SECTOR_BYTES)].filter(isVhdFooter);
  if (copies.some((copy) => copy.readUInt32BE(VHD_TYPE_OFFSET) === VHD_DIFFERENCING))
    throw new BadImage('refers to another file: it is a differencing disk. Merge it into its parent first');
}

/** Gives the size of the disk in bytes. */
export async function inspectForeign(source: NamedSource, format: DiskFormat): Promise<number> {
  if (format === 'vhd') await checkVhd(source);
  const { virtualBytes, dataEnd } = await measure(source.path, format, source.signal);
  refuseIf(faultOfSize(virtualBytes));
  requireBytes(source, format === 'parallels' ? await parallelsDataEnd(source, virtualBytes) : dataEnd, 'its data');
  return virtualBytes;
}
