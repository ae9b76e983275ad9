import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Examined } from '#libs/backup';
import { Failure } from '#libs/runtime';

/** A gateway leaves its cluster's id among the blobs, and that outlives the loss of a database. */
export async function requireOwnBlobs(dir: string, { manifest }: Examined): Promise<void> {
  const path = join(dir, '.cluster');
  const owner = await readFile(path, 'utf8').catch(() => manifest.cluster);
  if (owner === manifest.cluster) return;
  throw new Failure(
    `${dir} belongs to the cluster ${owner.trim()}, and the backup is of ${manifest.cluster}. ` +
      `Restore into another folder. Or, to take this one over, delete ${path}`,
  );
}

/** A draft that a crash leaves is overwritten by the next attempt, or cleared by a gateway. */
export async function storeBlob(dir: string, hex: string, chunks: AsyncIterable<Buffer>): Promise<void> {
  const draft = join(dir, 'restore.blob.draft');
  try {
    await writeFile(draft, chunks, { mode: 0o600, flush: true });
    await rename(draft, join(dir, hex));
  } finally {
    await rm(draft, { force: true });
  }
}
