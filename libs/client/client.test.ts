import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { routes } from '#libs/contract';
import { ApiError, Client, UnreachableError } from '.';

type Answer = (response: ServerResponse) => void;

let server: Server;
let client: Client;
let answers: Answer[];
let heard: (Pick<IncomingMessage, 'url' | 'headers'> & { body: string })[];

const json =
  (body: unknown, status = 200, headers = {}): Answer =>
  (response) =>
    response.writeHead(status, headers).end(JSON.stringify(body));
const unavailable = json({ status: 503, code: 'unavailable', detail: 'no writer' }, 503);
const hangUp: Answer = (response) => response.destroy();
const keys = () => heard.map(({ headers }) => headers['idempotency-key']);
const create = () => client.call(routes.createInstance, { body: { name: 'web' } });

beforeEach(async () => {
  heard = [];
  server = createServer(async (request, response) => {
    heard.push({ url: request.url, headers: request.headers, body: await text(request).catch(() => '') });
    answers.shift()?.(response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  client = new Client({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, token: 't', project: 'p' });
});

afterEach(() => server.close().closeAllConnections());

test('the project goes only to routes that take one, and a list repeats its parameter', async () => {
  answers = [json({}), json({})];
  await client.call(routes.listInstances, { query: { label: ['a=1', 'b=2'], host: undefined } });
  await client.call(routes.getUser, { ref: 'a/b' });
  expect(heard.map(({ url }) => url)).toEqual(['/v1/instances?label=a%3D1&label=b%3D2&project=p', '/v1/users/a%2Fb']);
  expect(heard[0]?.headers.authorization).toBe('Bearer t');
});

test('a change is retried with its key, and the next change has another', async () => {
  answers = [hangUp, unavailable, json({ id: 'x' }), json({})];
  expect(await create()).toEqual({ id: 'x' });
  await create();
  const [first, ...rest] = keys();
  expect(rest.map((key) => key === first)).toEqual([true, true, false]);
});

test('retries are bounded', async () => {
  answers = Array(9).fill(unavailable);
  await expect(create()).rejects.toMatchObject({ status: 503, code: 'unavailable' });
  expect(heard).toHaveLength(3);
});

const busy = (seconds: number) =>
  json({ status: 429, code: 'too-many-requests', detail: 'busy' }, 429, { 'retry-after': String(seconds) });

test('a 429 is retried with its key, no sooner than it asks', async () => {
  const times: number[] = [];
  answers = [busy(1), json({ id: 'x' })].map((answer) => (response) => {
    times.push(performance.now());
    answer(response);
  });
  expect(await create()).toEqual({ id: 'x' });
  expect(times[1]! - times[0]!).toBeGreaterThan(990);
  expect(new Set(keys()).size).toBe(1);
});

test('a 429 that asks for too long is passed on, unless an attempt before it may have worked', async () => {
  answers = [busy(60), unavailable, busy(60)];
  await expect(create()).rejects.toMatchObject({ status: 429, retryAfterMs: 60_000 });
  await expect(create()).rejects.toMatchObject({ status: 503 });
  expect(heard).toHaveLength(3);
});

test('an exec is never repeated', async () => {
  answers = [hangUp];
  await expect(client.call(routes.exec, { ref: 'web', body: { command: ['ls'] } })).rejects.toThrow(UnreachableError);
  expect(keys()).toEqual([undefined]);
});

test('a monitor call is never repeated', async () => {
  answers = [unavailable];
  await expect(client.call(routes.monitor, { ref: 'web', body: { execute: 'stop' } })).rejects.toThrow(ApiError);
  expect(keys()).toEqual([undefined]);
});

test('each parameter of a path is filled once, and none may be missing', async () => {
  answers = [json({})];
  await client.call(routes.revertSnapshot, { ref: ':name', name: '../x' });
  expect(heard[0]?.url).toBe('/v1/instances/%3Aname/snapshots/..%2Fx/revert?project=p');
  await expect(client.call(routes.deleteSnapshot, { ref: 'web' })).rejects.toThrow('needs a value for :name');
});

test('a refusal carries its field, and is not retried', async () => {
  answers = [json({ status: 400, code: 'invalid', detail: 'cores: too many', field: 'cores' }, 400)];
  const error = await create().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ApiError);
  expect(error).toMatchObject({ status: 400, code: 'invalid', detail: 'cores: too many', field: 'cores' });
});

test('a refused connection names the URL, and says that nothing was sent', async () => {
  server.close();
  const message = `Cannot reach drover at ${client.url}: the connection was refused.`;
  await expect(create()).rejects.toMatchObject({ message, sent: false });
});

test('a gateway that dies with the request leaves the outcome unknown', async () => {
  answers = [() => server.close().closeAllConnections()];
  await expect(create()).rejects.toMatchObject({ sent: true });
});

test('a web page is not taken for an answer', async () => {
  answers = [(response) => response.end('<html>')];
  await expect(client.call(routes.getCluster)).rejects.toThrow('something else answered there');
});

test('reads ask for the highest position seen, and page to the end', async () => {
  answers = [
    json({}, 201, { 'drover-position': '7' }),
    json({ items: [1, 2], next: 2 }, 200, { 'drover-position': '5' }),
    json({ items: [3], next: null }),
  ];
  await create();
  const items = [];
  for await (const item of client.all(routes.listHosts)) items.push(item);
  expect(items).toEqual([1, 2, 3]);
  expect(heard[2]).toMatchObject({ url: '/v1/hosts?after=2', headers: { 'drover-min-position': '7' } });
});

test('bytes go up and come down as streams', async () => {
  answers = [json({ name: 'tiny' }), (response) => response.end('blob')];
  await client.upload(routes.uploadImage, { ref: 'tiny' }, Readable.from(['QFI', '!']));
  expect(heard[0]?.body).toBe('QFI!');
  expect(await text(await client.download('/v1/blobs/x'))).toBe('blob');
});

test('an upload needs no name where its route has none', async () => {
  answers = [json({ digest: 'd' })];
  expect(await client.upload(routes.uploadBlob, {}, Readable.from(['QFI']))).toEqual({ digest: 'd' });
  expect(heard).toMatchObject([{ url: '/v1/blobs', body: 'QFI' }]);
});

test('an answer in bytes has its size, and fails if it is cut short', async () => {
  answers = [(response) => response.writeHead(200, { 'content-length': 9 }).write('half', () => response.destroy())];
  const { stream, sizeBytes } = await client.receive(routes.exportInstance, { ref: 'web' });
  expect(sizeBytes).toBe(9);
  await expect(text(stream)).rejects.toThrow();
});

test('a refused WebSocket gives the problem, and its token was in a header', async () => {
  answers = [json({ status: 409, code: 'wrong-state', detail: 'web is stopped' }, 409)];
  await expect(client.attach(routes.console, { ref: 'web' })).rejects.toMatchObject({ code: 'wrong-state' });
  expect(heard).toMatchObject([{ url: '/v1/instances/web/console?project=p', headers: { authorization: 'Bearer t' } }]);
});

test('an upload whose source fails gives that failure', async () => {
  answers = [];
  const source = new Readable({ read: () => source.destroy(new Error('bad disk')) });
  await expect(client.upload(routes.uploadImage, { ref: 'tiny' }, source)).rejects.toThrow('bad disk');
});
