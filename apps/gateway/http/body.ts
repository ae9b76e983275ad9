import type { FastifyInstance, FastifyRequest } from 'fastify';
import { MERGE_PATCH_TYPE } from '#libs/contract';
import { messageOf } from '#libs/runtime';
import { invalid } from './problems';

const JSON_TYPE = 'application/json';
const BYTES_TYPE = 'application/octet-stream';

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

/** An empty body gives nothing. Depth is checked before anything is built. */
function parseJson(_request: FastifyRequest, bytes: Buffer, done: (error: Error | null, body?: unknown) => void): void {
  let body: unknown;
  let fault: string | undefined;
  try {
    const text = utf8.decode(bytes);
    if (isTooDeep(text)) fault = `is nested more than ${MAX_JSON_DEPTH} deep`;
    else if (bytes.length > 0) body = JSON.parse(text);
  } catch (error) {
    fault = `is not JSON in UTF-8 (${messageOf(error).toWellFormed()})`;
  }
  done(fault === undefined ? null : invalid('body', fault), body);
}

/** The route says what its body is. People forget the header, and curl then claims to send a form. */
export function setBodyType({ route, headers }: FastifyRequest): void {
  const isMergePatch = headers['content-type']?.split(';')[0]?.trim().toLowerCase() === MERGE_PATCH_TYPE;
  headers['content-type'] = route?.body === 'bytes' ? BYTES_TYPE : isMergePatch ? MERGE_PATCH_TYPE : JSON_TYPE;
}

/** Bytes reach their controller as a stream, with no limit but its own. */
export function parseBodies(fastify: FastifyInstance): void {
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser([JSON_TYPE, MERGE_PATCH_TYPE], { parseAs: 'buffer' }, parseJson);
  fastify.addContentTypeParser(BYTES_TYPE, (_request, stream, done) => done(null, stream));
}
