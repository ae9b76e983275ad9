// A server on loopback stands where a bridged guest would. Real guests are checked in drivers/qemu/migration/linux-guest.test.ts.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { logger, runOf } from '../drivers/qemu/hosts.testing';
import { GuestNetwork, Networking } from '../network';
import { RunFolder } from '../runs/run-folder';
import { GuestChannel } from '.';

const nic = { mac: '52:54:00:00:00:01', network: 'lan', bridge: 'br0', vlan: null, ip: null, dns: [] };
const asked: string[] = [];
const server = createServer(({ url = '', socket }, response) => {
  asked.push(url);
  if (url === '/garbage') socket.end('s3cret\r\n\r\n');
  else if (url === '/hang-up') socket.destroy();
  else if (url === '/endless') response.write('and so on');
  else if (url !== '/silent') response.writeHead(Number(url.slice(1)), { location: '/500' }).end('s3cret');
});
let port: number;

function checkerAt(...addresses: string[]) {
  const networking = new Networking({ dir: '/unused', isolateGuests: true, logger });
  networking.leases = () => Promise.resolve(addresses);
  const folder = RunFolder.for('/unused', runOf({ nics: [nic] }));
  const monitor = { human: () => Promise.reject(new Error('unused')) };
  return new GuestChannel(folder, new GuestNetwork(networking, folder, monitor, () => undefined));
}

const faultAt = (path: string, timeoutMs = 30_000) =>
  checkerAt('127.0.0.1')
    .check({ kind: 'http', port, path }, timeoutMs)
    .then(
      () => null,
      (error: Error) => error.message.replace(`port ${port} `, ''),
    );

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  ({ port } = server.address() as AddressInfo);
});

afterAll(() => server.close());

test.each([
  ['/200', null],
  ['/302', null],
  ['/endless', null],
  ['/400', 'answered with status 400'],
  ['/garbage', 'does not speak HTTP'],
  ['/hang-up', 'closed the connection without an answer'],
])('one request for %s gives the fault %p', async (path, fault) => {
  asked.length = 0;
  expect([await faultAt(path), asked]).toEqual([fault, [path]]);
});

test('silence fails at the time limit', async () => {
  expect(await faultAt('/silent', 100)).toBe('did not answer within 0.1 s');
});

test('a guest that was given no address fails', async () => {
  await expect(checkerAt().check({ kind: 'tcp', port }, 1000)).rejects.toThrow('it has no address');
});

test('a TCP check passes while the port is open', async () => {
  const check = () => checkerAt('127.0.0.1').check({ kind: 'tcp', port }, 30_000);
  await check();
  server.close();
  await expect(check()).rejects.toThrow(`port ${port} refused the connection`);
});
