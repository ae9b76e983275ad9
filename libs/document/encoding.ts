// Text as editors and shells on any system save it.
import { analyse } from 'chardet';

/** UTF-16 shows in the first bytes. */
const SAMPLE_BYTES = 32;

/** No older encoding is guessed at, since a wrong guess would change the text without a word. */
export const encodingOf = (bytes: Buffer): string =>
  analyse(bytes.subarray(0, SAMPLE_BYTES)).find(({ name }) => name.startsWith('UTF-16'))?.name ?? 'UTF-8';

/** Reads UTF-8 or UTF-16, and drops a byte order mark. Gives `undefined` for anything else. */
export function decodeText(bytes: Buffer): string | undefined {
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}
