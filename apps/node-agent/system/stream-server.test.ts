import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import { z } from 'zod';
import { dialStream, type GatewayEnd, type HostEnd, StreamLost, StreamRefused } from '#libs/byte-stream';
import type { StreamOffer } from '#libs/control';
import { Failure, randomKey } from '#libs/runtime';
import { KeyedPort } from './keyed-port';
import { MAX_STREAMS, StreamServer } from './stream-server';

type Work = (stream: HostEnd) => Promise<unknown>;

const MIB = 2 ** 20;

let dir: string;
let port: KeyedPort;
let server: StreamServer;

beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'drover-streams-'));
  port = new KeyedPort({ dir, address: '127.0.0.1', logger: pino({ level: 'silent' }) });
  server = new StreamServer(port);
});

afterEach(async () => {
  await port.close();
  rmSync(dir, { recursive: true });
});

async function offer(work: Work, run?: string): Promise<StreamOffer> {
  const answer = await server.offer(run, work);
  if ('full' in answer) throw new Error(answer.full);
  return answer.stream;
}

const open = async (work: Work, run?: string): Promise<GatewayEnd> => dialStream(await offer(work, run), 'the host');

const echo: Work = (stream) => pipeline(stream, stream);

function* endless(counter = { bytes: 0 }): Generator<Buffer> {
  for (const piece = Buffer.alloc(MIB); ; counter.bytes += MIB) yield piece;
}

test('bytes arrive whole, the host answers after a half-close, and its result comes last', async () => {
  const sent = randomBytes(5 * MIB);
  const stream = await open(async (end) => {
    const all = await buffer(end);
    await end.announce({ bytes: all.length });
    end.write(all.subarray(0, 3 * MIB));
    end.write(all.subarray(3 * MIB));
    return { code: 7 };
  });
  await pipeline(Readable.from([sent]), stream);
  expect(await stream.announcement(z.unknown())).toEqual({ bytes: sent.length });
  expect((await buffer(stream)).equals(sent)).toBe(true);
  expect(await stream.result(z.unknown())).toEqual({ code: 7 });
});

test('an error comes after the bytes before it, even if the work had ended its side', async () => {
  const stream = await open(async (end) => {
    await pipeline(Readable.from(['half']), end);
    throw new Failure('the rest is unreadable');
  });
  await sleep(50);
  const pieces: string[] = [];
  const reading = (async () => {
    for await (const piece of stream) pieces.push(String(piece));
  })();
  await expect(reading).rejects.toEqual(new StreamRefused('the rest is unreadable'));
  expect(pieces).toEqual(['half']);
});

test('a refusal reaches a gateway that is still sending', async () => {
  const stream = await open(async (end) => {
    for await (const piece of end) if (piece.length > 0) throw new Failure('the disk is full');
  });
  await expect(pipeline(Readable.from(endless()), stream)).rejects.toThrow('the disk is full');
});

test('a connection that breaks is an error at both ends, and never an end', async () => {
  let tell: (outcome: unknown) => void = () => undefined;
  const told = new Promise((resolve) => (tell = resolve));
  const upload = await open((end) => buffer(end).then(tell, tell));
  await upload.send(Buffer.from('half'));
  upload.destroy();
  expect(await told).toBeInstanceOf(StreamLost);

  const download = await open(echo);
  await download.send(Buffer.from('half'));
  await port.close();
  await expect(buffer(download)).rejects.toBeInstanceOf(StreamLost);
});

test.each(['host', 'gateway'])('a %s is held back by an end that does not read', async (sender) => {
  const counter = { bytes: 0 };
  const send = (end: HostEnd | GatewayEnd) => pipeline(Readable.from(endless(counter), { objectMode: false }), end);
  const stream = await open(sender === 'host' ? send : (end) => end.disconnected);
  if (sender === 'gateway') send(stream).catch(() => undefined);
  for (let before = -1; before !== counter.bytes && counter.bytes < 64 * MIB; await sleep(200)) before = counter.bytes;
  expect(counter.bytes).toBeLessThan(64 * MIB);
  stream.destroy();
});

test('a key opens one connection, and a wrong key none', async () => {
  const offered = await offer(echo);
  await expect(dialStream({ ...offered, key: randomKey() }, 'the host')).rejects.toThrow();
  const stream = await dialStream(offered, 'the host');
  expect(String(await buffer(stream.end('once')))).toBe('once');
  await expect(dialStream(offered, 'the host')).rejects.toThrow();
});

test('an instance and a host take only so many streams, and one that ends makes room', async () => {
  const first = await open(echo, 'busy');
  for (let count = 1; count < MAX_STREAMS.instance; count++) await offer(echo, 'busy');
  expect(await server.offer('busy', echo)).toEqual({ full: 'an instance takes 64' });
  await buffer(first.end());
  while ('full' in (await server.offer('busy', echo))) await sleep(10);

  for (let count = MAX_STREAMS.instance; count < MAX_STREAMS.host; count++) await offer(echo);
  expect(await server.offer('other', echo)).toEqual({ full: 'a host takes 512' });
});
