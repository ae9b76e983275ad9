import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { aside, bytes, UsageError } from '#libs/notation';
import { codeOf } from '#libs/runtime';
import type { Source } from '../input/files';
import type { Terminal } from './terminal';

const PROGRESS_SPACING_MS = 2000;

/** The same bytes, with their progress on show. `next` is what the user waits for once they have all passed. */
export function withProgress({ stream, sizeBytes }: Source, terminal: Terminal, doing: string, next: string): Readable {
  async function* counted(): AsyncGenerator<Buffer> {
    let doneBytes = 0;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      doneBytes += chunk.length;
      const share = sizeBytes ? ` of ${bytes(sizeBytes)}${aside(`${Math.floor((100 * doneBytes) / sizeBytes)}%`)}` : '';
      terminal.progress(`${doing}: ${bytes(doneBytes)}${share}`, PROGRESS_SPACING_MS);
      yield chunk;
    }
    terminal.progress(next);
  }
  return Readable.from(counted(), { objectMode: false });
}

/** A guest chose these bytes, so a terminal gets them as plain text. */
export async function toStdout(terminal: Terminal, { stream }: Source): Promise<void> {
  if (!process.stdout.isTTY) {
    terminal.passThrough('');
    return pipeline(stream, process.stdout, { end: false });
  }
  for await (const text of stream.setEncoding('utf8') as AsyncIterable<string>) terminal.passThrough(text);
}

/** Whether a download broke off, at the gateway's end or at its reader's. */
export const isCutShort = (error: unknown): boolean => ['ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '');

export function requireRawStdout(what: string, { json }: Readonly<{ json: boolean }>): void {
  if (process.stdout.isTTY || json)
    throw new UsageError(`With -, the ${what} goes to stdout, which must not be a terminal or carry --json.`);
}
