import { open } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { codeOf, Failure, messageOf } from '#libs/runtime';

/** The size of a pipe is not known. */
export type Source = Readonly<{ stream: Readable; sizeBytes: number | undefined }>;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EACCES: 'this user may not read it',
};

export const cannotRead = (path: string, error: unknown): Failure =>
  new Failure(`Cannot read ${path}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}.`);

/** Opens a file that the user named, or standard input for `-`. */
export async function openSource(path: string): Promise<Source> {
  if (path === '-') return { stream: process.stdin, sizeBytes: undefined };
  try {
    const file = await open(path);
    const stats = await file.stat();
    if (!stats.isDirectory()) return { stream: file.createReadStream(), sizeBytes: stats.size || undefined };
    await file.close();
    throw new Error('it is a folder');
  } catch (error) {
    throw cannotRead(path, error);
  }
}

/** Gives `undefined` as soon as there is more than `maxBytes`, in case the file is a disk image. */
export async function readUpTo(path: string, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of (await openSource(path)).stream as AsyncIterable<Buffer>) {
    sizeBytes += chunk.length;
    if (sizeBytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
