// Text as editors and shells on any system save it.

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
