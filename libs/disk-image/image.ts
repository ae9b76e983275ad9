// Turns one file from outside into what an image keeps: a qcow2 that stands alone, or an ISO as it is.
import { helperPath } from '#libs/runtime';
import { MIB, SECTOR_BYTES } from './disk';
import { bundleOf, type Content, type ContentOptions, type ImageFile, type ImageOrder } from './image-content';
import { packerOf } from './packed';
import { checkQcow2, convertToQcow2 } from './qemu-img';
import { ReaderProcess } from './reader-process';
import { readStart } from './source';
import { isTar } from './tar';
import type { UnpackOptions } from './unpacker';

export type ImageOptions = ContentOptions &
  Readonly<{
    /** What is left for a conversion, once the file is unpacked. */
    roomBytes: () => Promise<number>;
  }>;

const reader = new ReaderProcess<ImageOrder, Content>(helperPath('image-reader'));

/** Call it as a file begins to arrive, and `prepareImage` starts sooner. */
export const expectImage = (): void => reader.startAhead();

export async function imageFrom(content: Content, options: ImageOptions): Promise<ImageFile> {
  if ('iso' in content) return content.iso;
  const { format, source, virtualBytes } = content.disk;
  const isKept = format === 'qcow2' && source.file.offset === 0 && !source.backing && !source.dataFile;
  const path = isKept ? source.file.path : options.draft();
  if (format === 'qcow2') await checkQcow2(source, options);
  if (!isKept) await convertToQcow2(source, { path, maxBytes: await options.roomBytes() }, options);
  return { path, format, virtualMiB: Math.ceil(virtualBytes / MIB) };
}

/** Gives the file itself or a draft. Throws `BadImage`, or ENOSPC. */
export async function prepareImage(path: string, options: ImageOptions): Promise<ImageFile> {
  const { format, mayBePacked, limits, jail, signal } = options;
  const order = { path, format, mayBePacked, limits, jail: jail.settings, draftLike: options.draft() };
  return imageFrom(await reader.read(order, { signal }), options);
}

/** Gives the file itself, or a draft if it is compressed. It lists no archive, so it may run on a server's thread. */
export async function decompressed(path: string, options: UnpackOptions): Promise<string> {
  const [bundle, member] = await bundleOf(path, options);
  const head = await readStart(await member.load(), SECTOR_BYTES);
  const [plain] = (packerOf(head) && !isTar(head) ? await bundle.open(member, true) : undefined) ?? [];
  return plain ? (await plain.load()).path : path;
}
