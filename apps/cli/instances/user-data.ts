// A guest runs user data only if it starts with `#!`, and reads a carriage return as part of the line. So a file from a
// Windows editor would boot a guest and silently do nothing, unless it is made plain here.
import { decodeText } from '#libs/document';
import { Failure } from '#libs/runtime';
import { readUpTo } from '../core/input';

const MAX_BYTES = 65_536;
/** Enough for the largest text in UTF-16 with CRLF. */
const MAX_FILE_BYTES = 4 * MAX_BYTES + 2;
const TOO_LARGE = 'it is larger than 64 KiB';

export async function readUserData(path: string): Promise<string> {
  const bytes = await readUpTo(path, MAX_FILE_BYTES);
  if (!bytes) throw unusable(path, TOO_LARGE);
  return decodeUserData(bytes, path);
}

export function decodeUserData(bytes: Buffer, path: string): string {
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) throw unusable(path, 'it is compressed; unpack it with gunzip');
  const text = decodeText(bytes)?.replace(/\r\n?/g, '\n');
  if (text === undefined) throw unusable(path, 'it is not UTF-8 or UTF-16 text; save it as UTF-8');
  if (Buffer.byteLength(text) > MAX_BYTES) throw unusable(path, TOO_LARGE);
  if (/^\s*```/.test(text)) throw unusable(path, 'it starts with a Markdown fence; delete the lines with ```');
  // A guest goes by the first line, and would ignore the file for the marker that YAML's linters ask for.
  return text.replace(/^\s*---\s*\n(?=#cloud-config\b)/, '');
}

const unusable = (path: string, cause: string): Failure => new Failure(`Cannot use ${path} as user data: ${cause}.`);
