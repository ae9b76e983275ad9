// Small text files, as editors and shells on any system save them.
import { openSource } from './files';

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
