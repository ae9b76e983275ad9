import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { runProgram } from '#libs/runtime';
import { ByteReader } from './byte-reader';
import { type Extent, NbdClient } from './client';
import { type QemuNbd, startQemuNbd } from './nbd.testing';
import { greet } from './server-handshake';
import { ALLOCATION, CHUNK, dirtyBitmap, GREETING, IS_DIRTY, IS_ZERO, MAGIC, OPTION_REPLY_MAGIC } from './wire';
import { u16, u32, u64 } from './wire';

const MiB = 2 ** 20;

describe('against QEMU', () => {
  const dir = mkdtempSync(join(tmpdir(), 'drover-nbd-'));
  let qemu: QemuNbd;
  beforeAll(async () => {
    const image = join(dir, 'disk.qcow2');
    await runProgram('qemu-img', ['create', '-f', 'qcow2', image, '5G']);
    await runProgram('qemu-io', ['-c', 'write -P 1 1M 64k', image]);
    await runProgram('qemu-img', ['bitmap', '--add', '--disable', image, 'since']);
    await runProgram('qemu-img', ['bitmap', '--add', image, 'live']);
    await runProgram('qemu-io', ['-c', 'write -P 2 4097M 64k', image]);
    await runProgram('qemu-img', ['bitmap', '--merge', 'live', image, 'since']);
    qemu = await startQemuNbd(image, '--format=qcow2', '--bitmap=since');
  });
  afterAll(async () => {
    await qemu.stop();
    rmSync(dir, { recursive: true });
  });

  test('a scan gives the data and the changes, and leaves out a bitmap that is not there', async () => {
    const contexts = [ALLOCATION, dirtyBitmap('since'), dirtyBitmap('other')];
    const client = await NbdClient.connect(qemu.target, { contexts });
    const extents: Extent[] = [];
    await client.scan((extent) => extents.push(extent));
    client.close();
    expect(contexts.map((context) => client.has(context))).toEqual([true, true, false]);
    const data = extents.filter(({ context, flags }) => context === ALLOCATION && !(flags & IS_ZERO));
    const dirty = extents.filter(({ context, flags }) => context !== ALLOCATION && flags & IS_DIRTY);
    expect(data.map(({ offset }) => offset / MiB)).toEqual([1, 4097]);
    expect(dirty).toMatchObject([{ offset: 4097 * MiB, length: 65536 }]);
  });

  test('writes and reads may overlap in time, a hole reads as zeros, and a refusal spares the connection', async () => {
    const client = await NbdClient.connect(qemu.target);
    const blocks = [0, 1, 2, 3].map(() => randomBytes(MiB));
    await Promise.all(blocks.map((block, at) => client.write((10 + at) * MiB, block)));
    await client.flush();
    await expect(client.read(client.bytes, Buffer.alloc(512))).rejects.toThrow('EINVAL');
    const read = [0, 1, 2, 3, 4].map(() => Buffer.alloc(MiB, 9));
    await Promise.all(read.map((into, at) => client.read((10 + at) * MiB, into)));
    client.close();
    expect(Buffer.concat(read).equals(Buffer.concat([...blocks, Buffer.alloc(MiB)]))).toBe(true);
  });

  test('a wrong key or export is refused', async () => {
    await expect(NbdClient.connect({ ...qemu.target, key: '00'.repeat(32) })).rejects.toThrow('The NBD server at');
    await expect(NbdClient.connect({ ...qemu.target, export: 'other' })).rejects.toThrow("'other' not present");
  });
});

describe('against a server that misbehaves', () => {
  const key = randomBytes(32);
  const chunk = (cookie: Buffer, type: number, length: number, ...parts: Buffer[]) =>
    Buffer.concat([u32(MAGIC.chunk), u16(1), u16(type), cookie, u32(length), ...parts]);

  async function readFrom(reply: (cookie: Buffer) => Buffer, silenceMs?: number): Promise<void> {
    const secure = createTlsServer({ pskCallback: () => key, ciphers: 'TLS_AES_128_GCM_SHA256' }, async (socket) => {
      const reader = new ByteReader(socket);
      // The client has been greeted in the clear already.
      socket.unshift(u32(1));
      const write = jest.spyOn(socket, 'write').mockImplementationOnce(() => true);
      await greet(socket, reader, MiB);
      write.mockRestore();
      socket.write(reply((await reader.read(28)).subarray(8, 16)));
    });
    const server = createServer(async (socket: Socket) => {
      const reader = new ByteReader(socket);
      socket.write(Buffer.concat([GREETING, u16(1)]));
      await reader.read(20);
      reader.detach();
      socket.write(Buffer.concat([OPTION_REPLY_MAGIC, u32(5), u32(1), u32(0)]));
      secure.emit('connection', socket);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const { port } = server.address() as AddressInfo;
    const target = { address: '127.0.0.1', port, key: key.toString('hex'), export: '' };
    const client = await NbdClient.connect(target, { silenceMs }).finally(() => server.close());
    await client.read(512, Buffer.alloc(512)).finally(() => client.close());
  }

  test.each<[string, (cookie: Buffer) => Buffer]>([
    ['only part of what was read', (cookie) => chunk(cookie, CHUNK.hole, 12, u64(512), u32(100))],
    ['only part of what was read', (cookie) => Buffer.concat([u32(MAGIC.simpleReply), u32(0), cookie])],
    ['data that was not asked for', (cookie) => chunk(cookie, CHUNK.data, 2 ** 31, u64(512))],
    ['data that was not asked for', (cookie) => chunk(cookie, CHUNK.hole, 12, u64(0), u32(512))],
    ['a malformed reply', (cookie) => chunk(cookie, CHUNK.error, 2 ** 31)],
    ['a reply to no request', () => chunk(u64(77), CHUNK.none, 0)],
  ])('a read fails if it sends %s', async (words, reply) => {
    await expect(readFrom(reply)).rejects.toThrow(`it sent ${words}`);
  });

  test('silence fails', async () => {
    await expect(readFrom(() => Buffer.alloc(0), 500)).rejects.toThrow('it does not answer');
  });
});
