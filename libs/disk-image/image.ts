// Turns one file from outside into what an image keeps: a qcow2 that stands alone, or an ISO as it is.
import { Bundle } from './bundle';
import { openDisk, type OpenedDisk } from './chain';
import { BadImage, type ImageFormat, MIB, type Slice } from './disk';
import { findDisks, whyNoDisk } from './find-disks';
import { IsIso } from './inspect';
import { inspectIso } from './iso';
import { packerOf } from './packed';
import { checkQcow2, convertToQcow2 } from './qemu-img';
import { readStart, withSource } from './source';
import type { Member, UnpackOptions } from './unpacker';

export type ImageFile = Readonly<{ path: string; format: ImageFormat; virtualMiB: number }>;

export type ImageOptions = UnpackOptions &
  Readonly<{
    /** Of the disk, whatever it is packed in. */
    format?: ImageFormat | undefined;
    mayBePacked: boolean;
    /** What is left for a conversion, once the file is unpacked. */
    roomBytes: () => Promise<number>;
  }>;

async function bundleOf(path: string, options: UnpackOptions): Promise<readonly [Bundle, Member]> {
  const bundle = await Bundle.of([{ name: '', path }], options);
  const [member] = bundle.given;
  if (!member) throw new Error('a bundle lacks the file that it was given');
  return [bundle, member];
}

async function contentOf(
  bundle: Bundle,
  member: Member,
  { format, mayBePacked }: ImageOptions,
): Promise<OpenedDisk | Slice> {
  const stated = format === 'iso' ? undefined : format;
  if (!mayBePacked) return openDisk(bundle, member, stated);
  const findings = await findDisks(bundle, [member], stated);
  const isos = findings.others.filter(({ fault }) => fault instanceof IsIso);
  const [disk, iso] = [format === 'iso' ? undefined : findings.disks[0], isos[0]];
  const count = disk ? findings.disks.length : isos.length;
  if (count > 1)
    throw new BadImage(
      `holds ${count} disks, and an image is one. Import a whole machine with \`drover instance import\``,
    );
  if (disk) return disk;
  if (iso) return iso.member.load();
  if (format === 'iso') throw new BadImage('is not an ISO: it has neither an ISO 9660 nor a UDF file system');
  throw whyNoDisk(findings, member);
}

async function imageOf(bundle: Bundle, member: Member, options: ImageOptions): Promise<ImageFile> {
  const content = await contentOf(bundle, member, options);
  if (!('source' in content)) {
    const virtualMiB = Math.ceil((await withSource(content, inspectIso)) / MIB);
    const { path } = content.offset === 0 ? content : await bundle.unpacker.join([content], member.name);
    return { path, format: 'iso', virtualMiB };
  }
  const { format, source, virtualBytes } = content;
  const isKept = format === 'qcow2' && source.file.offset === 0 && !source.backing && !source.dataFile;
  const path = isKept ? source.file.path : options.draft();
  if (format === 'qcow2') await checkQcow2(source, options);
  if (!isKept) await convertToQcow2(source, { path, maxBytes: await options.roomBytes() }, options);
  return { path, format, virtualMiB: Math.ceil(virtualBytes / MIB) };
}

/** Gives the file itself or a draft. Throws `BadImage`, or ENOSPC. */
export async function prepareImage(path: string, options: ImageOptions): Promise<ImageFile> {
  const [bundle, member] = await bundleOf(path, options);
  try {
    return await imageOf(bundle, member, options);
  } catch (error) {
    if (error instanceof BadImage && error.file) error.message = `holds a file that ${error.message}`;
    throw error;
  }
}

/** Gives the file itself, or a draft if it is compressed. */
export async function decompressed(path: string, options: UnpackOptions): Promise<string> {
  const [bundle, member] = await bundleOf(path, options);
  const [plain] = (packerOf(await readStart(await member.load(), 16)) && (await bundle.open(member, true))) ?? [];
  return plain && !plain.inArchive ? (await plain.load()).path : path;
}
