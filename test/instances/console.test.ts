import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { within } from '../support/limit';

const cluster = sharedCluster(['--hosts', '2']);

/** A boot sector that prints READY, and then sends back each byte that its serial port receives. */
function echoDisk(): Buffer {
  const print = [...Buffer.from('READY')].map((byte) => `b0${byte.toString(16)}ee`).join('');
  const receive = 'bafd03eca80174f8baf803ec88c3';
  const send = 'bafd03eca82074f888d8baf803ee';
  const disk = Buffer.alloc(2 ** 20);
  disk.write(`baf803${print}${receive}${send}ebe2`, 'hex');
  disk.writeUInt16BE(0x55aa, 510);
  return disk;
}

beforeAll(() => cluster.api.ok('PUT', '/v1/images/echo', echoDisk()));

const boot = (name: string, more: object = {}) =>
  cluster.api.running(name, { driver: 'qemu', image: 'echo', memoryMiB: 32, ...more });

const bearer = (token = cluster.api.token) => ({ authorization: `Bearer ${token}` });

function connect(ref: string, headers: Record<string, string> = bearer(), protocols: string[] = []): WebSocket {
  return new WebSocket(`${cluster.api.url.replace('http', 'ws')}/v1/instances/${ref}`, protocols, { headers });
}

class Screen {
  private readonly closing: Promise<{ code: number; reason: string }>;
  private frames: Buffer[] = [];

  constructor(readonly socket: WebSocket) {
    socket.on('message', (frame: Buffer, isBinary) => this.frames.push(isBinary ? frame : Buffer.from('not binary')));
    this.closing = once(socket, 'close').then(([code, reason]) => ({ code, reason: String(reason) }));
  }

  get closed() {
    return within(this.closing, () => 'the console to close');
  }

  get text(): string {
    return String(Buffer.concat(this.frames));
  }

  async ready(): Promise<this> {
    await eventually(() => expect(String(Buffer.concat(this.frames))).toMatch(/READY$/));
    this.frames = [];
    return this;
  }

  /** All that has come since READY. */
  shows(expected: Buffer | string): Promise<void> {
    const hex = Buffer.from(expected).toString('hex');
    return eventually(() => expect(Buffer.concat(this.frames).toString('hex')).toBe(hex));
  }
}

async function refusalOf(socket: WebSocket): Promise<unknown> {
  const [, response] = await within(once(socket, 'unexpected-response'), () => 'a refusal');
  expect(response.headers['content-type']).toContain('application/problem+json');
  return json(response);
}

test('every byte goes in and comes back in order, to each viewer, and a stop closes them with its reason', async () => {
  await boot('both');
  const token = Buffer.from(cluster.api.token).toString('base64url');
  const [typist, browser, slow] = await Promise.all([
    new Screen(connect('both/console')).ready(),
    new Screen(connect('both/console', {}, ['drover', `drover.bearer.${token}`])).ready(),
    new Screen(connect('both/console')).ready(),
  ]);
  expect(browser.socket.protocol).toBe('drover');

  slow.socket.pause();
  const everyByte = Array.from({ length: 256 }, (_, byte) => Buffer.of(byte));
  const frames = [...everyByte, randomBytes(2500)];
  for (const frame of frames) typist.socket.send(frame);
  typist.socket.close();
  await browser.shows(Buffer.concat(frames));
  slow.socket.resume();
  await slow.shows(Buffer.concat(frames));

  await cluster.api.post('/v1/instances/both/stop', { force: true });
  expect(await browser.closed).toEqual({ code: 1000, reason: 'the instance is stopped' });
  expect(await slow.closed).toEqual(await browser.closed);
});

test('old output asks a new viewer nothing, and one viewer alone answers a new question', async () => {
  await boot('asks');
  const first = await new Screen(connect('asks/console')).ready();
  const old = '\x1b[1mvi\x1b[6n\x1b[c\x1b]11;?\x07\x1b[?1004h';
  first.socket.send(old);
  await first.shows(old);
  const second = new Screen(connect('asks/console'));
  await eventually(() => expect(second.text).toContain('vi'));
  expect(second.text.split('READY').at(-1)).toBe('\x1b[1mvi');

  // The guest sends back all that reaches it. The key that follows an answer shows that the answer has had its turn.
  first.socket.send('\x1b[1;1R');
  await first.shows(`${old}\x1b[1;1R`);
  for (const input of ['\x1b[2;2R', 'b', '\x1b[3;3R']) second.socket.send(input);
  await first.shows(`${old}\x1b[1;1Rb\x1b[3;3R`);

  second.socket.close();
  await eventually(() => {
    first.socket.send('\x1b[4;4R');
    expect(first.text).toContain('\x1b[4;4R');
  });
  await cluster.api.delete('/v1/instances/asks');
});

test.each(['shared', 'local'])(
  'a viewer follows a migration with %s disks, and sees nothing twice',
  async (storage) => {
    const { host } = await boot(storage, { storage });
    const screen = await new Screen(connect(`${storage}/console`)).ready();
    screen.socket.send('before ');
    await screen.shows('before ');

    await cluster.api.post(`/v1/instances/${storage}/migrate`);
    expect((await cluster.api.reaches(storage, 'running')).host).not.toBe(host);
    screen.socket.send('after');
    await screen.shows('before after');

    await cluster.api.delete(`/v1/instances/${storage}`);
    expect(await screen.closed).toMatchObject({ code: 1000, reason: expect.stringContaining('destroy') });
  },
);

test('a refusal is problem JSON, and comes before the upgrade', async () => {
  const { api } = cluster;
  await api.create('waiting', { hostLabels: { no: 'host' } });
  expect(await refusalOf(connect('waiting/console', {}))).toMatchObject({ status: 401 });
  expect(await refusalOf(connect('waiting/console', bearer('wrong')))).toMatchObject({ status: 401 });
  expect(await refusalOf(connect(`waiting/console?token=${api.token}`, {}))).toMatchObject({ status: 401 });
  expect(await refusalOf(connect('nobody/console'))).toMatchObject({ code: 'not-found' });
  expect(await refusalOf(connect('waiting/console'))).toMatchObject({
    code: 'wrong-state',
    detail: expect.stringContaining('running'),
  });
  expect((await api.send('GET', '/v1/instances/waiting/console')).body).toMatchObject({
    status: 400,
    detail: expect.stringContaining('WebSocket'),
  });
});

test("a member's console ends with its token, and a viewer gets none", async () => {
  const { api } = cluster;
  await boot('lent');
  const [member, viewer] = await Promise.all(
    ['member', 'viewer'].map((role) => api.post('/v1/tokens', { role, project: 'default' })),
  );
  expect(await refusalOf(connect('lent/console', bearer(viewer.token)))).toMatchObject({ code: 'forbidden' });
  const screen = await new Screen(connect('lent/console', bearer(member.token))).ready();
  await api.delete(`/v1/tokens/${member.id}`);
  expect(await screen.closed).toMatchObject({ code: 1006 });
  await api.delete('/v1/instances/lent');
});

test('a request that offers another upgrade, as `curl --http2` does, is served as plain HTTP', async () => {
  const headers = { ...bearer(), connection: 'Upgrade', upgrade: 'h2c' };
  const asked = request(`${cluster.api.url}/v1/images/echo`, { method: 'PATCH', headers });
  const [response] = await within(
    once(asked.end(JSON.stringify({ description: 'plain' })), 'response'),
    () => 'an answer',
  );
  expect(await json(response)).toMatchObject({ description: 'plain' });
});

test('a gateway that stops says so to its viewers, and the next one serves the console again', async () => {
  await boot('last');
  const screen = await new Screen(connect('last/console')).ready();
  expect(await cluster.up.stop('SIGINT')).toMatchObject({ status: 0 });
  expect(await screen.closed).toEqual({ code: 1001, reason: 'the gateway is stopping' });

  await cluster.start();
  await new Screen(connect('last/console')).ready();
  await cluster.api.post('/v1/instances/last/stop', { force: true });
  await cluster.api.reaches('last', 'stopped');
});
