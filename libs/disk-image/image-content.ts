// Finds the one disk or ISO in a file from outside.
import type { JailSettings } from '#libs/jail';
import { Bundle } from './bundle';
import { openDisk, type OpenedDisk } from './chain';
import { BadImage, type ImageFormat, MIB, type Slice } from './disk';
import { findDisks, whyNoDisk } from './find-disks';
import { IsIso } from './inspect';
import { inspectIso } from './iso';
import { withSource } from './source';
import type { Member, UnpackOptions } from './unpacker';

export type ImageFile = Readonly<{ path: string; format: ImageFormat; virtualMiB: number }>;

export type ContentOptions = UnpackOptions &
  Readonly<{
    /** Of the disk, whatever it is packed in. */
    format?: ImageFormat | undefined;
    mayBePacked: boolean;
  }>;

/** The reader's drafts are named as `draftLike` is, with a number ahead of the extension. */
export type ImageOrder = Pick<ContentOptions, 'format' | 'mayBePacked' | 'limits'> &
  Readonly<{ path: string; jail: JailSettings; draftLike: string }>;

/** A disk that may still have to be converted, or an ISO. */
export type Content = Readonly<{ disk: OpenedDisk } | { iso: ImageFile }>;

export async function bundleOf(path: string, options: UnpackOptions): Promise<readonly [Bundle, Member]> {
  const bundle = await Bundle.of([{ name: '', path }], options);
  const [member] = bundle.given;
  if (!member) throw new Error('a bundle lacks the file that it was given');
  return [bundle, member];
}

async function contentOf(
  bundle: Bundle,
  member: Member,
  { format, mayBePacked }: ContentOptions,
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

/** Throws `BadImage`, or ENOSPC. */
export async function findContent(path: string, options: ContentOptions): Promise<Content> {
  const [bundle, member] = await bundleOf(path, options);
  try {
    const content = await contentOf(bundle, member, options);
    if ('source' in content)
      return { disk: { format: content.format, virtualBytes: content.virtualBytes, source: content.source } };
    const virtualMiB = Math.ceil((await withSource(content, inspectIso)) / MIB);
    const whole = content.offset === 0 ? content : await bundle.unpacker.join([content], member.name);
    return { iso: { path: whole.path, format: 'iso', virtualMiB } };
  } catch (error) {
    if (error instanceof BadImage && error.file) error.message = `holds a file that ${error.message}`;
    throw error;
  }
}
