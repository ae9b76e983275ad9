import { createReadStream } from 'node:fs';
import { mkdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { UnreachableError } from '#libs/client';
import type { Progress } from '#libs/control';
import type { Jail, PassFile } from '#libs/jail';
import { unlessAborted } from '#libs/runtime';
import { withProgress } from '../progress';
import { qemuImg } from '../qemu-img';
import { tempPathOf } from '../temp-files';

/** Gives the digest of what it stored. */
export type UploadBlob = (bytes: Readable, signal: AbortSignal) => Promise<string>;

type Via = Readonly<{ folder: string; jail: Jail; uploadBlob: UploadBlob; signal: AbortSignal }>;

const RETRY_MS = 1000;
const MAX_TRIES = 120;

/** The job outlives a gateway that restarts. */
async function upload(path: string, location: string, { uploadBlob, signal }: Via): Promise<string> {
  const { size: totalBytes } = await stat(path);
  for (let tries = 1; ; tries++) {
    const bytes = createReadStream(path, { highWaterMark: 1 << 20 });
    // The upload hears of errors by reading. One that comes after it has given up must not end the agent.
    bytes.on('error', () => undefined);
    const look = (): Progress => ({ doing: 'uploading a disk', doneBytes: bytes.bytesRead, totalBytes });
    try {
      return await withProgress([location], look, unlessAborted(signal, uploadBlob(bytes, signal)));
    } catch (error) {
      if (!(error instanceof UnreachableError) || tries === MAX_TRIES) throw error;
    } finally {
      bytes.destroy();
    }
    await unlessAborted(signal, sleep(RETRY_MS));
  }
}

/** Flattens what qemu-img opens with `source` into one qcow2 file, without its snapshots, and uploads that. */
export async function capture(
  location: string,
  source: (pass: PassFile) => string[] | Promise<string[]>,
  via: Via,
): Promise<string> {
  const { folder, jail, signal } = via;
  // A folder of its own, so that a qemu-img that is being killed cannot make the file after it has been cleared away.
  const temp = tempPathOf(join(folder, 'capture'));
  const flat = join(temp, 'flat.qcow2');
  await mkdir(temp, { recursive: true, mode: 0o700 });
  try {
    await qemuImg(
      jail,
      async (pass) => ['convert', '-q', '-O', 'qcow2', ...(await source(pass)), pass(flat, 'create')],
      signal,
      location,
    );
    return await upload(flat, location, via);
  } finally {
    await rm(temp, { recursive: true, force: true });
  }
}
