// Text as a terminal can safely be given it.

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

/** Gives `undefined` for anything but JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
