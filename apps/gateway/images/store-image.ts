// The one way by which bytes from outside become a blob: written to a draft, verified, inspected, and made qcow2.
// An ISO is kept as it is.
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { BadImage, expectImage, type ImageFormat, prepareImage, TooLarge } from '#libs/disk-image';
import type { ImageContent } from '#libs/domain';
import { noSpace } from '../blobs/blobs';
import { digestOf } from '../blobs/folder';
import type { Lease } from '../blobs/lease';
import { unpackingIn } from '../blobs/unpacking';
import { ApiProblem } from '../http/problems';

export const MAX_IMAGE_BYTES = 64 * 2 ** 30;

export type ImageSource = Readonly<{
  chunks: AsyncIterable<Buffer>;
  /** The field of the request that a refusal blames, and the part of it, if it holds several disks. */
  field: string;
  part?: string;
  maxBytes: number;
  /** The size that the sender announced, by which it can be refused early. */
  announcedBytes?: number;
  format?: ImageFormat;
  /** It is a user's file, which may be compressed or in an archive. `format` is then of what it holds. */
  mayBePacked?: boolean;
  checksum?: string;
  /** The leases that it is pinned for, if not the one that takes it in. */
  owners?: readonly string[];
  signal: AbortSignal;
}>;

export type Upload = Pick<ImageSource, 'chunks' | 'announcedBytes' | 'signal'>;

function refusal({ field, part }: ImageSource, code: 'invalid' | 'too-large', fault: string): ApiProblem {
  return new ApiProblem(code, `${field}: ${part === undefined ? '' : `${part} `}${fault}`, field);
}

export async function storeImage(lease: Lease, source: ImageSource): Promise<ImageContent> {
  const { signal, format, mayBePacked = false } = source;
  const draft = lease.draft();
  expectImage();
  const received = await receive(source, draft, await lease.roomBytes());
  try {
    const options = { ...(await unpackingIn(lease, signal)), format, mayBePacked, roomBytes: () => lease.roomBytes() };
    const { path, ...disk } = await prepareImage(draft, options);
    const digest = path === draft ? received : await digestOfFile(path);
    const { size } = await stat(path);
    await lease.keep(path, digest, source.owners);
    return { digest, sizeBytes: size, ...disk };
  } catch (error) {
    if (!(error instanceof BadImage)) throw error;
    throw refusal(source, error instanceof TooLarge ? 'too-large' : 'invalid', error.message);
  }
}

/** Gives the digest of what it wrote. */
async function receive(source: ImageSource, path: string, roomBytes: number): Promise<string> {
  const requireRoom = (bytes: number): void => {
    if (bytes > source.maxBytes) throw refusal(source, 'too-large', `is over ${source.maxBytes / 2 ** 30} GiB`);
    if (bytes > roomBytes) throw noSpace();
  };
  requireRoom(source.announcedBytes ?? 0);
  const expected = source.checksum?.replace(/^\w+:/, '').toLowerCase();
  const sha256 = createHash('sha256');
  const sha512 = expected?.length === 128 ? createHash('sha512') : undefined;
  async function* measured(): AsyncGenerator<Buffer> {
    let sizeBytes = 0;
    for await (const chunk of source.chunks) {
      requireRoom((sizeBytes += chunk.length));
      sha256.update(chunk);
      sha512?.update(chunk);
      yield chunk;
    }
  }
  await pipeline(measured, createWriteStream(path, { mode: 0o600 }));
  const hex = sha256.digest('hex');
  if (expected !== undefined && expected !== (sha512?.digest('hex') ?? hex)) {
    throw refusal(source, 'invalid', 'fails its checksum, so it is damaged, cut short or another file');
  }
  return digestOf(hex);
}

async function digestOfFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return digestOf(hash.digest('hex'));
}
