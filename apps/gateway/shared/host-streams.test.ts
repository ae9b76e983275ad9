import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { FastifyRequest } from 'fastify';
import pino from 'pino';
import { type Call, UNKNOWN_CALL } from '#libs/control';
import { KeyedPort } from '../../node-agent/system/keyed-port';
import { freePort } from '../../node-agent/system/sockets';
import { StreamServer } from '../../node-agent/system/stream-server';
import { findUnreachable } from '../admin/reach';
import { HostStreams } from './host-streams';

const request = { caller: { name: 'admin', role: 'admin' } } as FastifyRequest;

const dir = mkdtempSync(join(tmpdir(), 'drover-streams-'));
const port = new KeyedPort({ dir, address: '127.0.0.2', logger: pino({ level: 'silent' }) });
const server = new StreamServer(port);

afterAll(async () => {
  await port.close();
  rmSync(dir, { recursive: true });
});

const offer = (near?: string[]) => server.offer(undefined, (stream) => pipeline(stream, stream), near);

const nowhere = async (address: string) => ({
  stream: { address, port: await freePort(address), key: '0'.repeat(64) },
});

const gatewayWith = (answer: (call: Call, host: string) => unknown) =>
  new HostStreams({ bus: { call: async (host, call) => answer(call, host) } });

const openOn = (streams: HostStreams) => streams.open('h1', { purpose: 'echo' }, request);

test.each([
  [() => undefined, 'unavailable', /^the host h1 does not answer$/],
  [() => ({ error: UNKNOWN_CALL }), 'conflict', /^the agent of the host h1 is too old/],
  [() => ({ full: 'an instance takes 64' }), 'too-many-requests', /^an instance takes 64 consoles/],
  [
    () => nowhere('127.0.0.1'),
    'unavailable',
    /^the gateway cannot reach the host h1 at 127\.0\.0\.1:\d+: ECONNREFUSED$/,
  ],
])('fault %# is told by its cause', (answer, code, message) =>
  expect(openOn(gatewayWith(answer))).rejects.toMatchObject({ code, message: expect.stringMatching(message) }),
);

test("a gateway that cannot reach a host's own address gets one on a network that they share, and remembers that", async () => {
  const asked: string[] = [];
  const streams = gatewayWith((call) => {
    const isNear = 'near' in call && call.near !== undefined;
    asked.push(isNear ? 'near' : 'own');
    return isNear ? offer(['127.0.0.9']) : nowhere('127.0.0.2');
  });
  for (const word of ['one', 'two']) expect(await text((await openOn(streams)).end(word))).toBe(word);
  expect(asked).toEqual(['own', 'near', 'near']);
  expect(await offer(['127.0.0.9'])).toMatchObject({ stream: { address: '127.0.0.1' } });
  expect(await offer(['203.0.113.9'])).toMatchObject({ stream: { address: '127.0.0.2' } });
});

test('a caller has only so many streams, and one that failed to open is not among them', async () => {
  let letGo = (): void => undefined;
  const silence = new Promise<void>((resolve) => (letGo = resolve));
  const streams = gatewayWith(() => silence);
  const waiting = Promise.allSettled(Array.from({ length: 256 }, () => openOn(streams)));
  await expect(openOn(streams)).rejects.toThrow('one caller may have 256');
  letGo();
  await waiting;
  await expect(openOn(streams)).rejects.toThrow('does not answer');
});

test('a diagnosis names the hosts that answer and yet cannot be reached', async () => {
  const answers: Record<string, () => unknown> = {
    good: offer,
    walled: () => nowhere('127.0.0.1'),
    silent: () => undefined,
  };
  const streams = gatewayWith((_, host) => answers[host]?.());
  expect(await findUnreachable(streams, Object.keys(answers), request)).toEqual({
    unreachableHosts: ['walled'],
    reachFault: expect.stringContaining('cannot reach the host walled'),
  });
});
