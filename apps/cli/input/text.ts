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

/** Reads UTF-8 or UTF-16, and drops a byte order mark. Gives `undefined` for anything else. */
export function decodeText(bytes: Buffer): string | undefined {
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Without a mark, UTF-16 shows in the zero byte beside an ASCII character at the start. */
function encodingOf(bytes: Buffer): string {
  const start = bytes.toString('hex', 0, 2);
  if (/^(fffe|[0-7].00)$/.test(start)) return 'utf-16le';
  return /^(feff|00[0-7].)$/.test(start) ? 'utf-16be' : 'utf-8';
}
