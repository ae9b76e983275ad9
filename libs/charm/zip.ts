import { isUtf8 } from 'node:buffer';
import { constants } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import { fromBufferPromise, getFileNameLowLevel, type Entry as ZipEntry, type ZipFile } from 'yauzl';
import { Allowance, badEntry, checkCount, type Content, type Entry, hasRunBit, notAFile } from './entry';

const { S_IFMT, S_IFDIR, S_IFLNK, S_IFREG } = constants;

export const isZip = (bytes: Buffer): boolean => /^504b(0304|0506)$/.test(bytes.toString('hex', 0, 4));

/** Many tools write UTF-8 without saying so, and some on Windows write backslashes. */
function pathOf({ fileNameRaw, generalPurposeBitFlag, extraFields }: ZipEntry): string {
  const path = isUtf8(fileNameRaw)
    ? fileNameRaw.toString()
    : getFileNameLowLevel(generalPurposeBitFlag, fileNameRaw, extraFields, true);
  return path.replaceAll('\\', '/');
}

async function contentOf(zip: ZipFile, entry: ZipEntry, path: string): Promise<Content> {
  // It is zero in a zip from Windows.
  const mode = entry.externalFileAttributes >>> 16;
  const type = mode & S_IFMT || S_IFREG;
  if (path.endsWith('/') || type === S_IFDIR) return { kind: 'folder' };
  if (type !== S_IFREG && type !== S_IFLNK) throw notAFile(path);
  if (!entry.canDecodeFileData()) throw badEntry(path, 'is encrypted, or compressed by a method other than deflate');
  const bytes = await buffer(await zip.openReadStreamPromise(entry));
  if (crc32(bytes) !== entry.crc32) throw badEntry(path, 'is damaged: its checksum is wrong');
  return type === S_IFLNK
    ? { kind: 'symlink', target: bytes.toString() }
    : { kind: 'file', bytes, isExecutable: hasRunBit(mode) };
}

export async function readZip(archive: Buffer): Promise<Entry[]> {
  // The library stops an entry that passes its stated size, so that size can be trusted.
  const zip = await fromBufferPromise(archive, { decodeStrings: false, validateEntrySizes: true });
  checkCount(zip.entryCount);
  const allowance = new Allowance();
  const entries: Entry[] = [];
  for await (const entry of zip.eachEntry()) {
    // Entries can overlap, so what is read counts as well as what comes of it.
    allowance.spend(Math.max(entry.uncompressedSize, entry.compressedSize));
    const path = pathOf(entry);
    entries.push({ path, content: await contentOf(zip, entry, path) });
  }
  return entries;
}
