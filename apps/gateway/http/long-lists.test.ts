import fastify from 'fastify';
import { streamLongLists } from './long-lists';

const itemsOf = (count: number) => Array.from({ length: count }, (_, id) => ({ id, text: 'é"'.repeat(500) }));

test.each([
  ['a short list is sent whole', { items: itemsOf(2), next: null }, true],
  ['a long list is sent in parts', { from: { position: 1 }, items: itemsOf(2000), next: 7 }, false],
  ['a long list with no other field is sent in parts', { items: itemsOf(2000), at: undefined }, false],
])('%s, and reads the same', async (_title, body, isWhole) => {
  const server = fastify();
  streamLongLists(server);
  server.get('/', async () => body);
  const { headers, json } = await server.inject('/');
  expect([headers['content-type'], 'content-length' in headers]).toEqual(['application/json; charset=utf-8', isWhole]);
  expect(json()).toEqual(body);
});
