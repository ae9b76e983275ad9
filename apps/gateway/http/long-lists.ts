// A long answer is written a part at a time, with other requests in between.
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FastifyInstance, FastifyReply } from 'fastify';

/** Items differ a thousandfold in size, as a group has its members in it. */
const PART_CHARACTERS = 512 * 1024;

export type Parts = Iterable<string> | AsyncIterable<string>;
type List = Readonly<{ items: readonly unknown[] }>;

/** A socket that takes each part at once would leave other requests no turn. */
async function* withPauses(parts: Parts): AsyncGenerator<string> {
  for await (const part of parts) {
    yield part;
    await nextTurn();
  }
}

/** A failure on the way cuts the connection, so a part is never taken for the whole. */
export const streamOf = (parts: Parts): Readable => Readable.from(withPauses(parts), { objectMode: false });

const isList = (body: unknown): body is List =>
  typeof body === 'object' && body !== null && 'items' in body && Array.isArray(body.items) && body.items.length > 1;

function* partsOf({ items, ...rest }: List): Generator<string> {
  let text = '{"items":[';
  for (const [index, item] of items.entries()) {
    text += (index > 0 ? ',' : '') + JSON.stringify(item);
    if (text.length < PART_CHARACTERS) continue;
    yield text;
    text = '';
  }
  yield `${text}]${JSON.stringify(rest)
    .replace(/^\{(?=")/, '{,')
    .slice(1)}`;
}

function* resumed(first: string, rest: Iterable<string>): Generator<string> {
  yield first;
  yield* rest;
}

export function streamLongLists(fastify: FastifyInstance): void {
  const lists = new WeakMap<FastifyReply, List>();
  fastify.addHook('preSerialization', (_request, reply, body, done) => {
    if (isList(body)) lists.set(reply, body);
    done(null, lists.has(reply) ? null : body);
  });
  fastify.addHook('onSend', (_request, reply, payload, done) => {
    const list = lists.get(reply);
    lists.delete(reply);
    const parts = list && partsOf(list);
    const first = parts?.next();
    if (!parts || first?.done !== false) done(null, payload);
    else done(null, first.value.length < PART_CHARACTERS ? first.value : streamOf(resumed(first.value, parts)));
  });
}
