// Views give plain text with tones. Only the terminal writes escape codes, so whatever a view holds can be made safe.
import type { Condition, Tone } from '#libs/notation';

export type Span = string | Condition;
export type Line = Span | readonly Span[];

export const spansOf = (line: Line): readonly Span[] => [line].flat();

/** Controls, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

const SHORT_ESCAPES: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

const escape = (character: string): string =>
  SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

export const render = (line: Line, paint: (tone: Tone, text: string) => string = (_tone, text) => text): string =>
  spansOf(line)
    .map((span) => (typeof span === 'string' ? span.replace(UNSAFE, escape) : paint(span.tone, render(span.text))))
    .join('');

/** JSON.stringify leaves some controls raw. Escaped, they parse the same. */
export const renderJson = (body: unknown): string =>
  JSON.stringify(body, null, 2).replace(UNSAFE, (character) => (character === '\n' ? character : escape(character)));
