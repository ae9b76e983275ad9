import { createReadStream } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Progress } from '#libs/control';
import type { Jail, Lend } from '../../system/jail';
import { unlessAborted } from '../../system/waiting';
import { showing } from '../progress';
import { draftOf, makeFolder } from '../temp-files';
import { diskArgument, qemuImg } from '../qemu-img';

/** Gives the digest of what it stored. */
export type UploadBlob = (bytes: Readable, signal: AbortSignal) => Promise<string>;

/** A disk and the image below it, or a raw file. */
export type Source = Readonly<{ path: string; image: string | null } | { raw: string }>;

const argumentsOf = (source: Source, lend: Lend): string[] =>
  'raw' in source
    ? ['-f', 'raw', lend(source.raw, 'write')]
    : [diskArgument(lend(source.path, 'write'), source.image && lend(source.image, 'read'))];

/** Flattens the source into one qcow2 file, without its snapshots, and uploads that. */
export async function capture(
  source: Source,
  { folder, jail, uploadBlob }: Readonly<{ folder: string; jail: Jail; uploadBlob: UploadBlob }>,
  signal: AbortSignal,
): Promise<string> {
  // A folder of its own, so that a qemu-img that is being killed cannot make the file after it has been cleared away.
  const draft = draftOf(join(folder, 'capture'));
  const flat = join(draft, 'flat.qcow2');
  await makeFolder(draft);
  try {
    await qemuImg(
      jail,
      (lend) => ['convert', '-q', '-O', 'qcow2', ...argumentsOf(source, lend), lend(flat, 'create')],
      signal,
    );
    const { size: totalBytes } = await stat(flat);
    const bytes = createReadStream(flat, { highWaterMark: 1 << 20 });
    // The upload hears of errors by reading. One that comes after it has given up must not end the agent.
    bytes.on('error', () => undefined);
    const look = (): Progress => ({ doing: 'uploading a disk', doneBytes: bytes.bytesRead, totalBytes });
    const upload = unlessAborted(signal, uploadBlob(bytes, signal)).finally(() => bytes.destroy());
    return await showing(['raw' in source ? source.raw : source.path], look, upload);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
