import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, runProgram } from '#libs/runtime';
import { fileDisk } from './nbd.testing';
import { type ReadableDisk, serveDisk } from './server';

const MiB = 2 ** 20;
const dir = mkdtempSync(join(tmpdir(), 'drover-nbd-'));
const [image, path] = [join(dir, 'disk.raw'), join(dir, 'socket')];
const url = `nbd+unix:///any-name?socket=${path}`;
const content = Buffer.concat([Buffer.alloc(MiB), randomBytes(20 * MiB + 512)]);

beforeAll(() => writeFileSync(image, content));
afterAll(() => rmSync(dir, { recursive: true }));

/** Gives how each connection ended. */
async function serving(disk: ReadableDisk, work: () => Promise<unknown>): Promise<string[]> {
  const endings: Promise<string>[] = [];
  const server = createServer((socket) => endings.push(serveDisk(socket, disk).then(() => 'left', messageOf)));
  await once(server.listen(path), 'listening');
  await work().finally(() => server.close());
  return Promise.all(endings);
}

test('QEMU copies the disk, and does not read its holes', async () => {
  const offsets: number[] = [];
  const disk: ReadableDisk = {
    bytes: content.length,
    read: (offset, length) => (offsets.push(offset), fileDisk(image).read(offset, length)),
    extentAt: (offset, most) =>
      offset < MiB ? { length: Math.min(most, MiB - offset), isZero: true } : { length: most, isZero: false },
  };
  const copy = join(dir, 'copy.raw');
  const convert = () => runProgram('qemu-img', ['convert', '-m16', '-W', '-f', 'raw', '-O', 'raw', url, copy]);
  expect(await serving(disk, convert)).toEqual(['left']);
  expect(readFileSync(copy).equals(content)).toBe(true);
  expect(Math.min(...offsets)).toBe(MiB);
});

test('a read that fails drops the connection, so QEMU asks again and sees no error', async () => {
  const read = jest.fn(fileDisk(image).read).mockRejectedValueOnce(new Error('the store is away'));
  const options = `driver=nbd,server.type=unix,server.path=${path},reconnect-delay=60`;
  const readZeros = () => runProgram('qemu-io', ['-r', '--image-opts', options, '-c', 'read -P 0 0 4k']);
  expect(await serving({ ...fileDisk(image), read }, readZeros)).toEqual(['the store is away', 'left']);
});
