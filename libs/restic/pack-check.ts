import type { Key } from './format/cipher';
import { idOf } from './format/names';
import { openBlob, type Pack, type PackedBlob } from './format/pack';

/** The blob's content, or `undefined` if the pack does not hold it soundly. */
export function blobIn(key: Key, content: Buffer, blob: PackedBlob): Buffer | undefined {
  const sealed = Buffer.from(content.subarray(blob.offset, blob.offset + blob.length));
  const plain = Buffer.allocUnsafe(blob.plainLength);
  return openBlob(key, blob, sealed, plain) ? plain : undefined;
}

/** Says what is wrong with the file of a pack, if anything. A blob can have been bad before its pack was named. */
export function findFault(key: Key, { id, blobs }: Pack, content: Buffer | undefined): string | undefined {
  if (!content) return 'it is missing';
  if (idOf(content) !== id) return 'it has changed since it was written';
  return blobs.every((blob) => blobIn(key, content, blob)) ? undefined : 'it holds a damaged blob';
}
