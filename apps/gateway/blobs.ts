import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { type FileHandle, mkdir, open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { ImageContent } from '#libs/domain';
import { codeOf, Failure, messageOf, syncPath } from '#libs/runtime';
import { ApiProblem } from './http/problems';

const MAX_BLOB_BYTES = 64 * 2 ** 30;

/** Files that are too large for the log, named by their digest. They never change once they are there. */
export class Blobs {
  private constructor(private readonly dir: string) {}

  static async open(dir: string): Promise<Blobs> {
    await mkdir(dir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      throw new Failure(`Cannot use the folder ${dir}: ${messageOf(error)}`);
    });
    return new Blobs(dir);
  }

  /** Keeps the bytes only if `inspect`, which gets their path, does not throw. */
  async store(bytes: Readable, inspect: (path: string) => Promise<void>): Promise<ImageContent> {
    const draft = join(this.dir, `${randomUUID()}.draft`);
    const hash = createHash('sha256');
    let sizeBytes = 0;
    async function* measure(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      for await (const chunk of chunks) {
        sizeBytes += chunk.length;
        if (sizeBytes > MAX_BLOB_BYTES) throw new ApiProblem('too-large', 'body: is over 64 GiB', 'body');
        hash.update(chunk);
        yield chunk;
      }
    }
    try {
      await pipeline(bytes, measure, createWriteStream(draft, { mode: 0o600, flush: true }));
      await inspect(draft);
      const hex = hash.digest('hex');
      await rename(draft, join(this.dir, hex));
      await syncPath(this.dir);
      return { digest: `sha256:${hex}`, sizeBytes };
    } finally {
      await rm(draft, { force: true });
    }
  }

  async find(digest: string): Promise<FileHandle | undefined> {
    const [, hex] = /^sha256:([0-9a-f]{64})$/.exec(digest) ?? [];
    if (hex === undefined) return undefined;
    return open(join(this.dir, hex)).catch((error: unknown) => {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw error;
    });
  }
}
