// One real guest, whose boot sector draws each key. Each test goes on from the one before.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { connect as dial } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, json } from 'node:stream/consumers';
import { inflateSync } from 'node:zlib';
import { createWebSocketStream, WebSocket } from 'ws';
import { dialStream } from '#libs/byte-stream';
import { heartbeatSubject } from '#libs/control';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { RealHost } from '../support/guests';
import { once, within } from '../support/limit';
import { connectWith } from '../support/nats';
import { drover, Program } from '../support/program';
import { ENCODINGS, typedOn, typewriterDisk, VncViewer } from '../support/vnc';

const SHIFT = 0xffe1;
const PATH = '/v1/instances/vm';

const cluster = sharedCluster(['--hosts', '1']);
const { ok, fails } = cliOf(cluster);
let far: RealHost;

const typed = (text: string) =>
  eventually(async () => expect((await cluster.api.get(`${PATH}/console-log`)).slice(-text.length)).toBe(text));

beforeAll(async () => {
  await cluster.api.ok('PUT', '/v1/images/typewriter', typewriterDisk());
  await cluster.api.running('vm', { driver: 'qemu', image: 'typewriter', memoryMiB: 32, storage: 'shared' });
  far = await RealHost.join(cluster, 'far');
  await typed('>');
});

const bearer = (token = cluster.api.token) => ({ authorization: `Bearer ${token}` });

const connect = (headers: Record<string, string> = bearer(), path = `${PATH}/screen`, protocols: string[] = []) =>
  new WebSocket(cluster.api.url.replace('http', 'ws') + path, protocols, { headers });

const view = (options?: Parameters<typeof VncViewer.open>[1], socket = connect()) =>
  VncViewer.open(createWebSocketStream(socket), options);

const closing = (socket: WebSocket) => once(socket, 'close').then(([code, reason]) => [code, String(reason)]);

const refusalOf = async (socket: WebSocket) => json((await once(socket, 'unexpected-response'))[1]);

/** Reads a PNG of RGB rows with no filters. */
function pictureIn(png: Buffer) {
  expect(png.toString('latin1', 0, 16)).toBe('\x89PNG\r\n\x1a\n\0\0\0\rIHDR');
  const [width, height] = [png.readUInt32BE(16), png.readUInt32BE(20)];
  const rows = inflateSync(png.subarray(41, 41 + png.readUInt32BE(33)));
  const pixelAt = (at: number) => rows.readUIntBE(3 * at + Math.floor(at / width) + 1, 3);
  return { width, height, pixels: new Uint32Array(width * height).map((_, at) => pixelAt(at)) };
}

async function screenshot() {
  const response = await fetch(`${cluster.api.url}${PATH}/screenshot`, { headers: bearer() });
  expect(response.headers.get('content-type')).toBe('image/png');
  return pictureIn(Buffer.from(await response.arrayBuffer()));
}

const to16Bits = (rgb: number) => ((rgb >> 19) << 11) | (((rgb >> 10) & 63) << 5) | ((rgb & 255) >> 3);

const isSame = (a: Uint32Array, b: Uint32Array) => Buffer.from(a.buffer).equals(Buffer.from(b.buffer));

test('text and keys reach the guest, and a screenshot shows them', async () => {
  expect(await cluster.api.post(`${PATH}/keys`, { keys: ['a', 'shift-b', 'space'] })).toEqual({ pressed: 3 });
  await ok('instance keys vm --text', 'Hi_"x"|~', 'minus', 'enter');
  await typed('>aB Hi_"x"|~-\r');

  const file = join(cluster.scratch, 'screen.png');
  await ok('instance screenshot vm', file);
  const picture = pictureIn(readFileSync(file));
  expect([picture.width, picture.height, typedOn(picture), picture.pixels[0]]).toEqual([720, 400, 13, 0x0000a8]);
  expect(await fails('instance keys vm a entr')).toContain('"entr" is not a key');
  expect(typedOn(await screenshot())).toBe(13);
});

test('viewers of every encoding keep the right picture through a migration and a restart of the agent', async () => {
  const kinds = (['raw', 'hextile', 'zlib', 'zrle', 'tight'] as const).flatMap((encoding) => [
    { encoding, bits: 32, version: '008' } as const,
    { encoding, bits: 16, version: '003' } as const,
  ]);
  const viewers = await Promise.all(kinds.map((kind) => view(kind)));
  const typist = viewers[0]!;
  async function allShow(count: number) {
    const everyViewer = eventually(() => expect(viewers.map(typedOn)).toEqual(viewers.map(() => count)));
    await Promise.race([everyViewer, ...viewers.map(async ({ ended }) => Promise.reject(await ended))]);
    const { pixels } = await screenshot();
    const wanted = { 32: pixels, 16: pixels.map(to16Bits) };
    await eventually(() =>
      expect(kinds.filter(({ bits }, at) => !isSame(viewers[at]!.pixels, wanted[bits]))).toEqual([]),
    );
  }
  await allShow(13);
  expect(kinds.filter(({ encoding }, at) => !viewers[at]!.seen.has(ENCODINGS[encoding]))).toEqual([]);

  // QEMU listens nowhere. It lets go of all keys when a viewer leaves, so the screenshot must have gone.
  await eventually(async () => {
    const [{ server, clients }] = (await cluster.api.post(`${PATH}/monitor`, { execute: 'query-vnc-servers' })).return;
    expect([server, clients.length]).toEqual([[], viewers.length]);
  });

  // Shift goes down on one host, and comes up on the other.
  typist.key(SHIFT, true);
  typist.press('1');
  await typed('!');
  await cluster.api.post(`${PATH}/migrate`);
  await cluster.api.shows(PATH, { state: 'running', host: 'far' });
  typist.key(SHIFT, false);
  typist.press('2');
  await typed('!2');
  await allShow(15);

  const serial = connect(bearer(), `${PATH}/console`);
  let printed = '';
  serial.on('message', (output) => (printed += String(output)));
  await eventually(() => expect(printed).toMatch(/!2$/));
  const before = printed;
  await far.agent.stop('SIGKILL');
  await far.start();
  typist.press('3');
  await allShow(16);
  await eventually(() => expect(printed).toBe(`${before}3`));
  serial.close();
  for (const viewer of viewers) viewer.socket.destroy();
});

test('streams that flood a host, or are stuck, keep back neither its heartbeats nor its screen', async () => {
  const open = async () => {
    const answer: any = await cluster.ask('far', { call: 'open-stream', for: { purpose: 'echo' } });
    return dialStream(answer.stream, 'the host');
  };
  const [flooded, stuck] = [await open(), await open()];
  const piece = randomBytes(2 ** 20);
  for (const stream of [flooded, stuck])
    new Readable({
      read: function () {
        this.push(piece);
      },
    }).pipe(stream);
  let echoed = 0;
  flooded.on('data', (bytes: Buffer) => (echoed += bytes.length));

  const nats = await connectWith(cluster.file.nats);
  const { position } = (await cluster.api.events()).at(-1);
  const echoedAtBeats: number[] = [];
  const beats = async () => {
    const callback = () => echoedAtBeats.push(echoed);
    await nats.subscribe(heartbeatSubject('far'), { max: 3, callback }).closed;
  };
  await within(Promise.all([beats(), screenshot()]), () => 'heartbeats');
  expect(echoedAtBeats[2]).toBeGreaterThan(echoedAtBeats[0]!);
  expect(stuck.writableNeedDrain).toBe(true);
  for (const stream of [flooded, stuck]) stream.destroy();
  await nats.close();
  expect((await cluster.api.events(position)).filter(({ type }) => type === 'host.down')).toEqual([]);
});

test("`instance vnc` serves this user's viewer, and neither another user's nor a web page", async () => {
  const cli = drover(['instance', 'vnc', 'vm', '--port', '0'], { DROVER_DIR: cluster.dir });
  cluster.onRemove(() => cli.stop());
  const port = Number((await cli.prints(/^vnc:\/\/127\.0\.0\.1:(\d+)$/m))[1]);
  const viewer = await VncViewer.open(dial(port, '127.0.0.1'), { encoding: 'tight' });
  viewer.press('v');
  await eventually(() => expect(typedOn(viewer)).toBe(17));

  const page = dial(port, '127.0.0.1');
  page.write('POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n');
  expect(String(await buffer(page))).toBe('RFB 003.008\n');

  if (process.getuid?.() === 0) {
    const read = `exec 3</dev/tcp/127.0.0.1/${port} && head -c 3 <&3`;
    const other = new Program(['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups', 'bash', '-c', read]);
    expect(await other.ended).toMatchObject({ status: 0, stdout: '' });
  }
  await cli.stop('SIGINT');
});

test('a screen needs a member of its project, takes a ticket, and ends with its token', async () => {
  const { api } = cluster;
  await api.post('/v1/projects', { name: 'other' });
  const token = (role: string, project: string) => api.post('/v1/tokens', { role, project });
  const [member, onlooker, stranger] = [
    await token('member', 'default'),
    await token('viewer', 'default'),
    await token('member', 'other'),
  ];
  const byId = `/v1/instances/${(await api.get(PATH)).id}`;
  for (const [{ token: secret }, status] of [
    [onlooker, 403],
    [stranger, 404],
  ]) {
    expect(await refusalOf(connect(bearer(secret), `${byId}/screen`))).toMatchObject({ status });
    expect(await api.send('GET', `${byId}/screenshot`, undefined, bearer(secret))).toMatchObject({ status });
    expect(await api.send('POST', `${byId}/keys`, { keys: ['a'] }, bearer(secret))).toMatchObject({ status });
  }
  expect(await refusalOf(connect({}))).toMatchObject({ status: 401 });
  expect(await refusalOf(connect({}, `${PATH}/screen?ticket=${member.token}`))).toMatchObject({ status: 401 });

  const { ticket } = (await api.send('POST', '/v1/tickets', {}, bearer(member.token))).body;
  const socket = connect({}, `${PATH}/screen?ticket=${ticket}`, ['binary']);
  const [viewer, closed] = [await view({}, socket), closing(socket)];
  await eventually(() => expect(typedOn(viewer)).toBe(17));
  await api.delete(`/v1/tokens/${member.id}`);
  expect(await closed).toEqual([1006, '']);
});

test('nonsense closes a viewer with the reason, a paused guest can be seen but takes no keys, and a stop ends it', async () => {
  const [odd, plain] = [connect(), connect()];
  const [oddClosed, plainClosed] = [closing(odd), closing(plain)];
  const [viewer] = await Promise.all([view({}, odd), view({}, plain)]);
  viewer.socket.write(Buffer.of(99));
  expect(await oddClosed).toEqual([1002, 'RFB has no message of type 99 here']);

  await ok('instance pause vm');
  await cluster.api.reaches('vm', 'paused');
  expect(typedOn(await screenshot())).toBe(17);
  expect((await cluster.api.send('POST', `${PATH}/keys`, { keys: 'a' })).body).toMatchObject({ code: 'wrong-state' });

  await cluster.api.post(`${PATH}/stop`, { force: true });
  expect(await plainClosed).toEqual([1000, 'the instance is stopped']);
  expect(await fails('instance vnc vm')).toContain('stopped');
});
