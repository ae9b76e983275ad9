import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { codeOf, Failure, messageOf } from '#libs/runtime';
import { type Entry, MAX_ARCHIVE_BYTES, TooLarge } from './entry';
import { isTar, readTar } from './tar';
import { isZip, readZip } from './zip';

const isGzip = (bytes: Buffer): boolean => bytes.toString('hex', 0, 2) === '1f8b';

/** The format is told from the bytes, since names and content types are often wrong. */
export async function readArchive(upload: Buffer): Promise<Entry[]> {
  try {
    if (isZip(upload)) return await readZip(upload);
    const bytes = isGzip(upload) ? await promisify(gunzip)(upload, { maxOutputLength: MAX_ARCHIVE_BYTES }) : upload;
    if (isTar(bytes)) return await readTar(bytes);
  } catch (error) {
    if (error instanceof Failure) throw error;
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') throw new TooLarge();
    throw new Failure(`the archive is damaged: ${messageOf(error)}`);
  }
  throw new Failure("expected a .tar.gz, .tar or .zip of a charm's folder");
}
