// Text as editors and shells on any system save it, and as a terminal can safely be given it.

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

/** What a terminal acts on and does not show: controls, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

const SHORT_ESCAPES: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Spells those out, but for the `kept` ones, in a way that JSON and YAML read back between double quotes. */
export const escapeControls = (text: string, kept = ''): string =>
  text.replace(UNSAFE, (character) =>
    kept.includes(character)
      ? character
      : (SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );

/** JSON.stringify leaves some controls raw. Escaped, they parse the same. */
export const printableJson = (value: unknown, indent?: number): string =>
  escapeControls(JSON.stringify(value, null, indent), '\n');
