import { messageOf } from '#libs/runtime';
import { type ApiProblem, invalid } from './problems';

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

/** Gives the problem, and does not throw it. Depth is checked before anything is built. */
export function readJsonBody(bytes: Buffer): Readonly<{ body?: unknown; problem?: ApiProblem }> {
  try {
    const text = utf8.decode(bytes);
    if (isTooDeep(text)) return { problem: invalid('body', `is nested more than ${MAX_JSON_DEPTH} deep`) };
    return bytes.length === 0 ? {} : { body: JSON.parse(text) };
  } catch (error) {
    return { problem: invalid('body', `is not JSON in UTF-8 (${messageOf(error).toWellFormed()})`) };
  }
}
