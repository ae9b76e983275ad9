// Views give plain text with tones. Only the terminal writes escape codes, so whatever a view holds can be made safe.
import { stripVTControlCharacters } from 'node:util';
import type { Condition, Tone } from '#libs/notation';
import { escapeControls, printableJson } from '#libs/runtime';

export type Span = string | Condition;
export type Line = Span | readonly Span[];

export const spansOf = (line: Line): readonly Span[] => [line].flat();

export const mapText = (line: Line, change: (text: string) => string): Line =>
  spansOf(line).map((span) => (typeof span === 'string' ? change(span) : span));

export const render = (line: Line, paint: (tone: Tone, text: string) => string = (_tone, text) => text): string =>
  spansOf(line)
    .map((span) => (typeof span === 'string' ? escapeControls(span) : paint(span.tone, render(span.text))))
    .join('');

export const renderJson = (body: unknown): string => printableJson(body, 2);

/** A program's output, less the sequences that would move the cursor, set the title or make the terminal answer. */
export const renderOutput = (text: string): string =>
  escapeControls(stripVTControlCharacters(text).replace(/\r{1,2}\n/g, '\n'), '\n\t');
