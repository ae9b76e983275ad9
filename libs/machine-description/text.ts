import { decodeText } from '#libs/document';

/** XML and .vmx files say at their top if they are in an older encoding. */
function decodeAsDeclared(bytes: Buffer): string | undefined {
  const label = /encoding\s*=\s*["']([\w-]+)["']/.exec(bytes.toString('latin1', 0, 200))?.[1];
  try {
    return label && !bytes.includes(0) ? new TextDecoder(label, { fatal: true }).decode(bytes) : undefined;
  } catch {
    return undefined;
  }
}

/** With `\n` for each line end. Gives `undefined` if it is not text. */
export const textOf = (bytes: Buffer): string | undefined =>
  (decodeText(bytes) ?? decodeAsDeclared(bytes))?.replace(/\r\n?/g, '\n');
