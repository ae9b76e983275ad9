// What is said to the guest and back. Names in a file system need not be UTF-8, so all text here, and in the modules
// that use it, has one character for each byte.
import { escapeControls, Failure, lastWords } from '#libs/runtime';

export type Answer = Readonly<{ ok: boolean; output: string }>;

export type Call = (...words: readonly string[]) => Promise<Answer>;

/** The guest cuts its output at 256 KiB, which base64 makes a third longer. */
export const MAX_ANSWER_BYTES = 400_000;

const MAX_SHOWN = 200;

export const toBytes = (text: string): string => Buffer.from(text).toString('latin1');

/** Fit for a message. */
export const shown = (bytes: string, most = MAX_SHOWN): string =>
  escapeControls(Buffer.from(bytes.slice(0, most), 'latin1').toString()) + (bytes.length > most ? '…' : '');

/** Why a call failed, without the counts that `dd` ends with. `tar` takes a read that fails for a file that shrank. */
export function wordsOf({ output }: Answer): string {
  const words = output
    .replace(/^\d+(\+\d+ records| bytes?) .*|^\/bin\/(tar|dd): (Exiting with .*)?/gm, '')
    .replace(/File shrank by .*/g, 'Input/output error');
  return shown(lastWords(words)) || 'no reason given';
}

const hexOf = (byte: string): string => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;

/** Every byte that the shell could act on is spelled as a number. */
export const callLine = (words: readonly string[]): string =>
  `${words.map((word) => `$'${word.replace(/[^\w/.,=-]/g, hexOf)}'`).join(' ')}\n`;

export function parseAnswer(line: string): Answer {
  const [, status, output] = /^(\d{1,3}) ([\w+/=]*)$/.exec(line) ?? [];
  if (output === undefined) throw new Failure('The guest that reads the disks gave an answer that makes no sense.');
  return { ok: status === '0', output: Buffer.from(output, 'base64').toString('latin1') };
}
