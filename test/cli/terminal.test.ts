// The command line on terminals, pipes and files, against a gateway that does as each test says.
import { spawn } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type WebSocket, WebSocketServer } from 'ws';
import { once } from '../support/limit';
import { DROVER } from '../support/program';

let dir: string;
let gateway: Server;
let sockets: WebSocketServer;
let answer: (response: ServerResponse, request: IncomingMessage) => unknown;
let requests: string[];

beforeEach(async () => {
  dir = mkdtempSync(join(tmpdir(), 'drover-cli-'));
  requests = [];
  gateway = createServer((request, response) => {
    requests.push(`${request.method} ${request.url?.split('?')[0]}`);
    answer(response, request);
  }).listen(0, '127.0.0.1');
  sockets = new WebSocketServer({ server: gateway });
  await once(gateway, 'listening');
});

afterEach(() => {
  for (const socket of sockets.clients) socket.terminate();
  gateway.close().closeAllConnections();
  rmSync(dir, { recursive: true });
});

/** Runs a line of shell, in which `$DROVER` is the command. */
function shell(line: string, { terminal = false } = {}) {
  const DROVER_URL = `http://127.0.0.1:${(gateway.address() as AddressInfo).port}`;
  const env = { PATH: `${dir}:${process.env.PATH}`, DROVER, DROVER_URL, DROVER_TOKEN: 'secret' };
  const options = { cwd: dir, env: { ...env, NO_COLOR: '1', SHELL: '/bin/sh' } };
  const child = terminal ? spawn('script', ['-qec', line, '/dev/null'], options) : spawn('sh', ['-c', line], options);
  const seen = { out: '', err: '' };
  child.stdout.setEncoding('latin1').on('data', (text) => (seen.out += text));
  child.stderr.on('data', (text) => (seen.err += text));
  const ended = once(child, 'close').then(([status, signal]) => ({ status, signal, ...seen }));
  const shows = (text: string) =>
    new Promise<void>((resolve, reject) => {
      const look = () => seen.out.includes(text) && resolve();
      child.stdout.on('data', look);
      look();
      ended.then(() => reject(new Error(`it ended without "${text}":\n${seen.out}${seen.err}`)), reject);
    });
  return { child, ended, shows };
}

describe('console', () => {
  async function guest() {
    const [socket, request] = (await once(sockets, 'connection')) as [WebSocket, IncomingMessage];
    const typed: Buffer[] = [];
    socket.on('message', (frame: Buffer, isBinary) => isBinary && typed.push(frame) && socket.send(frame));
    socket.send(Buffer.from('login: '));
    return { socket, request, typed: () => Buffer.concat(typed).toString('latin1') };
  }

  test('a pipe carries every byte both ways, and the answer is waited for', async () => {
    const { child, ended } = shell('$DROVER vm console web');
    const bytes = Buffer.from(Array.from({ length: 10_000 }, (_byte, at) => at % 256));
    child.stdin.end(bytes);
    const { request } = await guest();
    expect(request).toMatchObject({ url: '/v1/instances/web/console', headers: { authorization: 'Bearer secret' } });
    expect(await ended).toMatchObject({ status: 0, out: `login: ${bytes.toString('latin1')}`, err: '' });
  });

  test.each([
    ['Ctrl-]', 0, 'Left the console'],
    ['a lost connection', 1, 'the connection was lost'],
    ['SIGTERM', 143, ''],
  ])('a terminal is raw, and is restored after %s', async (ending, status, words) => {
    const attach = `sh -c 'echo $$ >pid; exec $DROVER vm console web'`;
    const { child, ended, shows } = shell(`stty -g >before; ${attach}; s=$?; stty -g >after; exit $s`, {
      terminal: true,
    });
    const { socket, typed } = await guest();
    await shows('login: ');
    child.stdin.write('\x03\rtyped');
    await shows('typed');
    if (ending === 'Ctrl-]') child.stdin.write('\x1d');
    else if (ending === 'SIGTERM') process.kill(Number(readFileSync(join(dir, 'pid'), 'utf8')));
    else socket.terminate();
    expect(await ended).toMatchObject({ status, out: expect.stringContaining(words) });
    expect(typed()).toBe('\x03\rtyped');
    expect(readFileSync(join(dir, 'after'), 'utf8')).toBe(readFileSync(join(dir, 'before'), 'utf8'));
  });
});

test('console-log asks a terminal nothing, and gives a pipe every byte', async () => {
  const log = '\x1b[32mok\x1b[6n\x1b[2J\x1b[?1004h done';
  answer = (response) => response.setHeader('content-type', 'text/plain').end(log);
  expect((await shell('$DROVER vm console-log web', { terminal: true }).ended).out).toBe('ok done');
  expect((await shell('$DROVER vm console-log web').ended).out).toBe(log);
});

describe('export', () => {
  test('the file is private, and replaces another only with --force', async () => {
    answer = (response) => response.end(`tar ${requests.length}`);
    expect(await shell('$DROVER vm export web web.tar').ended).toMatchObject({ status: 0 });
    expect(statSync(join(dir, 'web.tar')).mode & 0o777).toBe(0o600);
    const again = await shell('$DROVER vm export web web.tar').ended;
    expect(again).toMatchObject({ status: 1, err: expect.stringContaining('Pass --force') });
    expect(await shell('$DROVER vm export web web.tar --force').ended).toMatchObject({ status: 0 });
    expect(readFileSync(join(dir, 'web.tar'), 'utf8')).toBe('tar 2');
    expect(readdirSync(dir)).toEqual(['web.tar']);
    expect(await shell('$DROVER vm export web -').ended).toMatchObject({ status: 0, out: 'tar 3' });
  });

  test('a file that appears in the meantime is kept', async () => {
    answer = (response) => {
      writeFileSync(join(dir, 'web.tar'), 'mine');
      response.end('tar');
    };
    expect(await shell('$DROVER vm export web web.tar').ended).toMatchObject({ status: 1 });
    expect(readFileSync(join(dir, 'web.tar'), 'utf8')).toBe('mine');
  });

  test('one that is cut short or interrupted leaves nothing', async () => {
    answer = (response) => response.write('half', () => response.destroy());
    const cut = await shell('$DROVER vm export web web.tar').ended;
    expect(cut).toMatchObject({ status: 1, err: expect.stringContaining('was cut short') });

    answer = (response) => response.write('half');
    const { child, ended, shows } = shell('exec $DROVER vm export web web.tar 2>&1');
    await shows('gathering');
    expect(readdirSync(dir)).toHaveLength(1);
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ signal: 'SIGINT' });
    expect(readdirSync(dir)).toEqual([]);
  });
});

const instance = (name: string, state = 'running') => ({
  ...{ id: `id-${name}`, name, state, host: 'h1', driver: 'qemu', cores: 1, memoryMiB: 64, nics: [], sshKeys: [] },
  forwards: [{ guestPort: 22, protocol: 'tcp', hostAddress: '127.0.0.1', hostPort: 4022 }],
  createdAt: new Date().toISOString(),
});
const page = (items: object[]) => JSON.stringify({ items, next: null });

test.each([
  ['y', [], 0, 'web-1 is destroyed'],
  ['', [], 1, 'Nothing was destroyed.'],
  ['y', ['web-2'], 1, 'web-2 now matches too'],
])('destroy by pattern asks on a terminal: "%s", with newcomers %j', async (reply, newcomers, status, words) => {
  const names = ['web-1', 'db-1'];
  answer = (response, { method }) =>
    response.end(page(method === 'GET' ? names.map((name) => instance(name)) : [instance('web-1', 'destroyed')]));
  const { child, ended, shows } = shell("$DROVER vm destroy 'web-*'", { terminal: true });
  await shows('Destroy this instance and its disks? [y/N]');
  names.push(...newcomers);
  child.stdin.write(`${reply}\n`);
  expect(await ended).toMatchObject({ status, out: expect.stringContaining(words) });
  expect(requests.includes('POST /v1/bulk/destroy')).toBe(status === 0);
});

test.each([
  ['y', 'web-3', 0, 'Scaling web: Terminating'],
  ['', 'web-3', 1, 'Nothing was changed.'],
  ['y', 'web-1', 1, 'other members would go now'],
])(
  'a scale that takes a data disk asks on a terminal: "%s", with %s to go by then',
  async (reply, later, status, words) => {
    let name = 'web-3';
    const sent: string[] = [];
    answer = (response, { url = '' }) => {
      if (!url.includes('pretend=true')) sent.push(url);
      const plan = { destroy: 1, replace: 0, explanation: 'Terminating', fields: [], extraDisks: 1 };
      const members = [{ name, fate: 'destroy', disks: ['root', 'data'] }];
      const group = { name: 'web', state: 'kept', size: 2, members: { total: 2, healthy: 2, leaving: 0 } };
      response.end(JSON.stringify({ ...group, plan: { ...plan, members } }));
    };
    const { child, ended, shows } = shell('$DROVER group scale web 2', { terminal: true });
    await shows('web-3, with its disks root, data');
    await shows('This destroys 1 extra disk. Go on? [y/N]');
    name = later;
    child.stdin.write(`${reply}\n`);
    expect(await ended).toMatchObject({ status, out: expect.stringContaining(words) });
    expect(sent).toHaveLength(1 - status);
  },
);

test("ssh knows the host by the instance's id, lets the user's options win, and gives its status", async () => {
  answer = (response, { url }) => response.end(url?.includes('networks') ? page([]) : JSON.stringify(instance('web')));
  // With -G the real ssh prints its settings, and connects to nothing.
  writeFileSync(join(dir, 'ssh'), '#!/bin/sh\n/usr/bin/ssh -F none -G "$@"; echo "$@"; exit 7\n', { mode: 0o755 });
  const { status, out } = await shell('$DROVER vm ssh debian@web -o StrictHostKeyChecking=yes -- ls -l').ended;
  expect(status).toBe(7);
  const settings = ['user debian', 'port 4022', 'hostkeyalias drover-id-web', 'stricthostkeychecking true'];
  expect(out.split('\n')).toEqual(expect.arrayContaining(settings));
  expect(out).toMatch(/ -- 127.0.0.1 ls -l\n$/);
});
