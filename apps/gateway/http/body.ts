import type { FastifyInstance } from 'fastify';
import getRawBody from 'raw-body';
import { messageOf } from '#libs/runtime';
import { bodyOver, invalid, maxBodyBytesOf } from './problems';
import type { Exchange } from './serve';

export const METHODS_WITH_BODY = ['POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];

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
function parseJson(bytes: Buffer): unknown {
  try {
    const text = utf8.decode(bytes);
    if (!isTooDeep(text)) return bytes.length === 0 ? undefined : JSON.parse(text);
  } catch (error) {
    throw invalid('body', `is not JSON in UTF-8 (${messageOf(error).toWellFormed()})`);
  }
  throw invalid('body', `is nested more than ${MAX_JSON_DEPTH} deep`);
}

/** The route says what its body is. People forget the header, and curl then claims to send a form. */
export async function readBody({ request: { route, raw, headers }, reply }: Exchange): Promise<unknown> {
  if (route?.body === 'bytes') return raw;
  const limit = maxBodyBytesOf(route);
  const bytes = await getRawBody(raw, { length: headers['content-length'], limit }).catch((error: unknown) => {
    // More of it may be on its way, and a caller that cannot send hears no answer.
    reply.header('connection', 'close');
    raw.resume();
    const isTooLarge = (error as getRawBody.RawBodyError).type === 'entity.too.large';
    throw isTooLarge ? bodyOver(limit) : invalid('body', 'was cut short');
  });
  return parseJson(bytes);
}

/** Fastify's own parser binds an async resource for each body, which on Node 20 costs a tenth of a create. */
export function disableBodyParser(fastify: FastifyInstance): void {
  for (const method of METHODS_WITH_BODY) fastify.addHttpMethod(method, { hasBody: false, overrideExisting: true });
}
