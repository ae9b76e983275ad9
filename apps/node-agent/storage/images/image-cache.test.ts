import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { digestOf } from '../storage.testing';
import { ImageCache } from './image-cache';

function qcow2(bytes: Record<number, number> = {}): Buffer {
  const content = Buffer.alloc(512);
  content.write('QFI\xfb\0\0\0\x03', 'latin1');
  content.writeUInt32BE(16, 20);
  content.writeBigUInt64BE(1n << 20n, 24);
  return Object.assign(content, bytes);
}

const imageOf = (content: Buffer) => ({ digest: digestOf(content), url: '/image' });
const patient = new AbortController().signal;

let folder: string;
beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), 'drover-images-'))));
afterEach(() => rmSync(folder, { recursive: true }));

test('one fetch serves all who ask, even if the first gives up', async () => {
  const stream = new PassThrough();
  const fetchImage = jest.fn(async () => stream);
  const cache = new ImageCache(folder, fetchImage);
  const impatient = new AbortController();
  const first = cache.ensure(imageOf(qcow2()), impatient.signal);
  const second = cache.ensure(imageOf(qcow2()), patient);
  impatient.abort();
  await expect(first).rejects.toThrow('aborted');

  stream.end(qcow2());
  expect(readFileSync(await second)).toEqual(qcow2());
  expect(await cache.ensure(imageOf(qcow2()), patient)).toBe(await second);
  expect(fetchImage).toHaveBeenCalledTimes(1);
});

test('a download that breaks or is corrupt leaves nothing, and is tried again', async () => {
  async function* broken() {
    yield qcow2().subarray(0, 100);
    throw new Error('connection reset');
  }
  const attempts = [broken(), [qcow2({ 200: 1 })], [qcow2()]];
  const cache = new ImageCache(folder, async () => Readable.from(attempts.shift()!));
  const ensure = () => cache.ensure(imageOf(qcow2()), patient);
  await expect(ensure()).rejects.toThrow('connection reset');
  await expect(ensure()).rejects.toThrow('what arrived is sha256:');
  expect(readdirSync(folder)).toEqual([]);
  expect(readFileSync(await ensure())).toEqual(qcow2());
});

test.each([
  ['a backing file', qcow2({ 15: 200 }), 'refers to another file'],
  ['a data file', qcow2({ 79: 0x04 }), 'refers to another file'],
  ['no qcow2 header', Buffer.alloc(512), 'not a qcow2 file'],
])('an image with %s is refused', async (_, content, reason) => {
  const cache = new ImageCache(folder, async () => Readable.from([content]));
  await expect(cache.ensure(imageOf(content), patient)).rejects.toThrow(reason);
});
