import type { IncomingMessage } from 'node:http';
import { messageOf } from '#libs/runtime';
import { bodyOver, invalid, MAX_BODY_BYTES } from './problems';

const MAX_JSON_DEPTH = 64;

const utf8 = new TextDecoder('utf-8', { fatal: true });

function isTooDeep(text: string): boolean {
  let inString = false;
  for (let index = 0, depth = 0; index < text.length; index++) {
    const char = text[index];
    if (char === '"') inString = !inString;
    else if (inString) index += char === '\\' ? 1 : 0;
    else if (char === ']' || char === '}') depth -= 1;
    else if ((char === '[' || char === '{') && ++depth > MAX_JSON_DEPTH) return true;
  }
  return false;
}

function readBytes(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const cutShort = (): void => reject(invalid('body', 'was cut short'));
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) return reject(bodyOver(MAX_BODY_BYTES));
    if (request.destroyed) return cutShort();
    const chunks: Buffer[] = [];
    let length = 0;
    request.on('data', (chunk: Buffer) => {
      if ((length += chunk.length) <= MAX_BODY_BYTES) chunks.push(chunk);
      else reject(bodyOver(MAX_BODY_BYTES));
    });
    request.on('end', () => resolve(Buffer.concat(chunks))).on('error', cutShort);
  });
}

/** Gives nothing for an empty body. Depth is checked before anything is built. */
export async function readJsonBody(request: IncomingMessage): Promise<unknown> {
  const bytes = await readBytes(request);
  try {
    const text = utf8.decode(bytes);
    if (!isTooDeep(text)) return bytes.length === 0 ? undefined : JSON.parse(text);
  } catch (error) {
    throw invalid('body', `is not JSON in UTF-8 (${messageOf(error).toWellFormed()})`);
  }
  throw invalid('body', `is nested more than ${MAX_JSON_DEPTH} deep`);
}
