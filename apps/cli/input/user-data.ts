// A guest runs user data only if it starts with `#!`, and reads a carriage return as part of the line. So a file from a
// Windows editor would boot a guest and silently do nothing, unless it is made plain here.
import { Failure } from '#libs/runtime';
import { openSource } from './files';

const MAX_BYTES = 65_536;
/** Enough for the largest text in UTF-16 with CRLF. Reading stops here, in case the file is a disk image. */
const MAX_FILE_BYTES = 4 * MAX_BYTES + 2;
const TOO_LARGE = 'it is larger than 64 KiB';

export async function readUserData(path: string): Promise<string> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of (await openSource(path)).stream as AsyncIterable<Buffer>) {
    sizeBytes += chunk.length;
    if (sizeBytes > MAX_FILE_BYTES) throw unusable(path, TOO_LARGE);
    chunks.push(chunk);
  }
  return decodeUserData(Buffer.concat(chunks), path);
}

export function decodeUserData(bytes: Buffer, path: string): string {
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) throw unusable(path, 'it is compressed; unpack it with gunzip');
  const text = decode(bytes)?.replace(/\r\n?/g, '\n');
  if (text === undefined || text.includes('\0'))
    throw unusable(path, 'it is not UTF-8 or UTF-16 text; save it as UTF-8');
  if (Buffer.byteLength(text) > MAX_BYTES) throw unusable(path, TOO_LARGE);
  return text;
}

/** Drops a byte order mark. */
function decode(bytes: Buffer): string | undefined {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Without a mark, UTF-16 shows in the zero byte beside the `#` that user data starts with. */
function encodingOf(bytes: Buffer): string {
  const start = bytes.toString('hex', 0, 2);
  if (start === 'fffe' || start === '2300') return 'utf-16le';
  return start === 'feff' || start === '0023' ? 'utf-16be' : 'utf-8';
}

const unusable = (path: string, cause: string): Failure => new Failure(`Cannot use ${path} as user data: ${cause}.`);
