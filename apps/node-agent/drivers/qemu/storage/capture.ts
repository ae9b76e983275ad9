import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Jail, Lend } from '../jail';
import { unlessAborted } from '../waiting';
import { draftOf, makeFolder } from './drafts';
import { diskArgument, qemuImg } from './qemu-img';

/** Gives the digest of what it stored. */
export type UploadBlob = (bytes: Readable, signal: AbortSignal) => Promise<string>;

/** Flattens a disk and its image into one qcow2 file, without its snapshots, and uploads that. */
export async function capture(
  disk: Readonly<{ path: string; image: string | null }>,
  { folder, jail, uploadBlob }: Readonly<{ folder: string; jail: Jail; uploadBlob: UploadBlob }>,
  signal: AbortSignal,
): Promise<string> {
  // A folder of its own, so that a qemu-img that is being killed cannot make the file after it has been cleared away.
  const draft = draftOf(join(folder, 'capture'));
  const flat = join(draft, 'flat.qcow2');
  await makeFolder(draft);
  try {
    const source = (lend: Lend): string =>
      diskArgument(lend(disk.path, 'write'), disk.image && lend(disk.image, 'read'));
    await qemuImg(jail, (lend) => ['convert', '-q', '-O', 'qcow2', source(lend), lend(flat, 'create')], signal);
    const bytes = createReadStream(flat, { highWaterMark: 1 << 20 });
    // The upload hears of errors by reading. One that comes after it has given up must not end the agent.
    bytes.on('error', () => undefined);
    return await unlessAborted(signal, uploadBlob(bytes, signal)).finally(() => bytes.destroy());
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
