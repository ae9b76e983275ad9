import { createHash } from 'node:crypto';
import { existsSync, renameSync } from 'node:fs';
import { open, readdir, rename, rm, stat, utimes } from 'node:fs/promises';
import { IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { addAbortSignal, type Readable } from 'node:stream';
import type { DiskSpec, Progress } from '#libs/control';
import { faultOfQcow2Header } from '#libs/disk-image';
import { Failure, messageOf, syncPath, unlessAborted } from '#libs/runtime';
import { withProgress } from '../progress';
import { readHead } from '../qemu-img';
import { tempPathOf } from '../temp-files';

export type FetchImage = (url: string, signal: AbortSignal) => Promise<Readable>;

/** It is a qcow2 file, unless it has a `format`. */
export type Image = NonNullable<DiskSpec['image']> & Readonly<{ format?: 'iso' }>;
type CachedImage = Readonly<{ name: string; bytes: number; usedAt: number }>;
type Download = { done: Promise<void>; cancel: AbortController; waiters: number };

/** An image may be of any size, so it is silence that has a limit. */
const SILENCE_MS = 60_000;

export const fileNameOf = ({ digest, format }: Image): string => `${digest.replace(':', '-')}.${format ?? 'qcow2'}`;

/**
 * The images that a host has fetched, named by digest. A file gets that name only when it is whole and verified. Its
 * time of modification says when it was last used.
 */
export class ImageCache {
  private readonly downloads = new Map<string, Download>();

  constructor(
    private readonly folder: string,
    private readonly fetchImage: FetchImage,
  ) {}

  /** Gives the image's path. Concurrent callers share one download, which stops when the last of them gives up. */
  async ensure(image: Image, signal: AbortSignal): Promise<string> {
    signal.throwIfAborted();
    const path = join(this.folder, fileNameOf(image));
    if (existsSync(path)) return path;

    const download = this.downloads.get(path) ?? this.begin(image, path);
    download.waiters += 1;
    try {
      await unlessAborted(signal, download.done);
      return path;
    } finally {
      download.waiters -= 1;
      if (download.waiters === 0) {
        this.downloads.delete(path);
        download.cancel.abort();
        await Promise.allSettled([download.done]);
      }
    }
  }

  async list(): Promise<CachedImage[]> {
    const images: CachedImage[] = [];
    for (const name of await readdir(this.folder)) {
      if (!/^sha256-[0-9a-f]{64}\.(qcow2|iso)$/.test(name)) continue;
      const { size, mtimeMs } = await stat(join(this.folder, name));
      images.push({ name, bytes: size, usedAt: mtimeMs });
    }
    return images;
  }

  /** The time only orders evictions, so a failure to set it, or an image that is yet to arrive, is no matter. */
  async markUsed(name: string): Promise<void> {
    const now = new Date();
    await utimes(join(this.folder, name), now, now).catch(() => undefined);
  }

  /** The image is out of the cache before this first yields, so nobody is handed a path that is about to go. */
  async remove(name: string): Promise<void> {
    const path = join(this.folder, name);
    const temp = tempPathOf(path);
    renameSync(path, temp);
    await rm(temp);
  }

  private begin(image: Image, path: string): Download {
    const cancel = new AbortController();
    const download = { done: this.download(image, path, cancel), cancel, waiters: 0 };
    this.downloads.set(path, download);
    return download;
  }

  private async download({ digest, url, format }: Image, path: string, cancel: AbortController): Promise<void> {
    const temp = tempPathOf(path);
    const silence = setTimeout(() => cancel.abort(`nothing arrived for ${SILENCE_MS / 1000} s`), SILENCE_MS);
    try {
      let doneBytes = 0;
      let totalBytes: number | null = null;
      const receiving = this.receive(url, temp, cancel.signal, (bytes, ofBytes) => {
        doneBytes += bytes;
        totalBytes = ofBytes;
        silence.refresh();
      });
      const look = (): Progress => ({ doing: 'fetching an image', doneBytes, totalBytes });
      const received = await withProgress([path], look, receiving);
      if (received !== digest) throw new Error(`what arrived is ${received}`);
      // QEMU is told to read an ISO as plain sectors, so its bytes can do no harm.
      const fault = format ? undefined : faultOfQcow2Header(await readHead(temp));
      if (fault !== undefined) throw new Error(`it ${fault}`);
      await syncPath(temp);
      await rename(temp, path);
      await syncPath(this.folder);
    } catch (error) {
      await rm(temp, { force: true });
      throw new Failure(`Cannot fetch the image ${digest}: ${messageOf(cancel.signal.reason ?? error)}`);
    } finally {
      clearTimeout(silence);
    }
  }

  /** Gives the digest of what it wrote. */
  private async receive(
    url: string,
    path: string,
    signal: AbortSignal,
    onProgress: (bytes: number, totalBytes: number | null) => void,
  ): Promise<string> {
    const file = await open(path, 'wx', 0o400);
    try {
      const hash = createHash('sha256');
      const fetched = await unlessAborted(signal, this.fetchImage(url, signal));
      const totalBytes = (fetched instanceof IncomingMessage && Number(fetched.headers['content-length'])) || null;
      const chunks: AsyncIterable<Buffer> = addAbortSignal(signal, fetched);
      for await (const chunk of chunks) {
        hash.update(chunk);
        await file.appendFile(chunk);
        onProgress(chunk.length, totalBytes);
      }
      return `sha256:${hash.digest('hex')}`;
    } finally {
      await file.close();
    }
  }
}
