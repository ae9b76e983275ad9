import type { Readable } from 'node:stream';
import { invalid } from './problems';

/** A transfer may be of any size, so it is silence that has a limit. */
export const SILENCE_MS = 60_000;

/** What a stream yields. Its failures are the fault of `field`. Leaving early does not destroy it. */
export async function* chunksOf(stream: Readable, field: string): AsyncGenerator<Buffer> {
  let cause = 'the transfer broke off before its end';
  const watch = (): NodeJS.Timeout =>
    setTimeout(() => {
      cause = `nothing arrived for ${SILENCE_MS / 1000} s`;
      stream.destroy();
    }, SILENCE_MS).unref();
  const chunks: AsyncIterable<Buffer> = stream.iterator({ destroyOnReturn: false });
  let silence = watch();
  try {
    for await (const chunk of chunks) {
      clearTimeout(silence);
      yield chunk;
      silence = watch();
    }
  } catch {
    throw invalid(field, cause);
  } finally {
    clearTimeout(silence);
  }
}

/** The rest of a body that is refused half way is thrown away, since a caller that cannot send hears no answer. */
export async function* bodyChunks(body: Readable | undefined): AsyncGenerator<Buffer> {
  try {
    if (body) yield* chunksOf(body, 'body');
  } finally {
    body?.resume();
  }
}

export async function wholeBody(body: Readable | undefined, maxBytes: number, tooLarge: () => Error): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of bodyChunks(body)) {
    sizeBytes += chunk.length;
    if (sizeBytes > maxBytes) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
