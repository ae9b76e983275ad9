import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import { proofOfFile } from '#libs/runtime';
import { headOf, withoutZeros } from '#libs/upload';
import { framedPieces, plainPieces } from './pieces';
import { Staging } from './staging';

const MIB = 2 ** 20;

/** Data, a hole, data that is not whole blocks, and zeros to the end. */
const CONTENT = Buffer.concat([randomBytes(MIB), Buffer.alloc(4 * MIB), randomBytes(70_001), Buffer.alloc(MIB)]);
const LISTED = [{ name: 'disk.raw', sizeBytes: CONTENT.length }];

let root: string;
let staging: Staging;
const reopen = async () => (staging = await Staging.open(join(root, 'staged'), LISTED));
beforeEach(() => ((root = mkdtempSync(join(tmpdir(), 'drover-staging-'))), reopen()));
afterEach(() => rmSync(root, { recursive: true }));

function framesFrom(offset: number): Buffer {
  const pieces = withoutZeros({ offset, data: new Uint8Array(CONTENT.subarray(offset)) });
  return Buffer.concat(pieces.flatMap((piece) => [headOf(piece, crc32), piece.data]));
}

function send(body: Buffer | Readable, offset = 0, read = framedPieces) {
  const stream = Buffer.isBuffer(body) ? Readable.from([body.subarray(0, 7), body.subarray(7)]) : body;
  return staging.receive({
    file: 0,
    offset,
    pieces: read(stream, offset),
    stop: () => stream.destroy(new Error('stopped')),
  });
}

const isStaged = () => staging.isWhole && readFileSync(staging.pathOf(0)).equals(CONTENT);

test('zeros are neither sent in frames nor stored from a plain body', async () => {
  expect(framesFrom(0).length).toBeLessThan(1.2 * MIB);
  await send(CONTENT, 0, plainPieces);
  expect(isStaged()).toBe(true);
  expect(512 * statSync(staging.pathOf(0)).blocks).toBeLessThan(1.2 * MIB);
});

test.each([0, 1])('a plain body of many pieces is stored as it was, from byte %i on', async (offset) => {
  const content = randomBytes(CONTENT.length);
  await send(content.subarray(0, offset), 0, plainPieces);
  await send(content.subarray(offset), offset, plainPieces);
  expect(readFileSync(staging.pathOf(0)).equals(content)).toBe(true);
});

test('an upload goes on from its mark after a restart, and what lay past the mark is gone', async () => {
  await expect(send(framesFrom(0).subarray(0, MIB + 5000))).rejects.toThrow(`follows byte ${MIB} is damaged`);
  const torn = await open(staging.pathOf(0), 'r+');
  await torn.write('torn', 2 * MIB).finally(() => torn.close());
  await reopen();
  expect(staging.receivedBytes).toEqual([MIB]);
  await expect(send(framesFrom(MIB + 1), MIB + 1)).rejects.toThrow(`the host has ${MIB} bytes of disk.raw`);
  await send(framesFrom(MIB), MIB);
  expect(isStaged()).toBe(true);
});

test.each([3, 9, 14, 5000])('a frame with a wrong bit in its byte %i is not stored', async (at) => {
  const body = framesFrom(0);
  body[at]! ^= 1;
  await expect(send(body)).rejects.toThrow('the frame that follows byte 0 is damaged');
  expect(staging.receivedBytes).toEqual([0]);
});

test('a body that is too long, or that breaks off at its very end, does not make the file whole', async () => {
  await expect(send(Buffer.concat([CONTENT, Buffer.of(1)]), 0, plainPieces)).rejects.toThrow('more was sent than');
  expect(staging.isWhole).toBe(false);
  async function* broken() {
    yield framesFrom(0);
    throw new Error('lost');
  }
  await expect(send(Readable.from(broken(), { highWaterMark: 0 }))).rejects.toThrow('lost');
  expect(staging.receivedBytes).toEqual([CONTENT.length - 1]);
  await send(framesFrom(CONTENT.length - 1), CONTENT.length - 1);
  expect(isStaged()).toBe(true);
});

test('a new upload takes the place of one that hangs', async () => {
  const hanging = expect(send(new PassThrough().on('error', () => undefined))).rejects.toThrow('stopped');
  await send(framesFrom(0));
  await hanging;
  expect(isStaged()).toBe(true);
});

describe("a file on the host's own machine", () => {
  async function linkOf(mode = 0o644) {
    const path = join(root, 'mine.raw');
    writeFileSync(path, CONTENT, { mode });
    const file = await open(path);
    return { path, proof: await proofOfFile(file).finally(() => file.close()) };
  }

  test('is linked, never written to, and may not change', async () => {
    const link = await linkOf();
    await staging.link([link]);
    await send(Buffer.from('other bytes'), 0, plainPieces);
    await reopen();
    expect([isStaged(), statSync(link.path).nlink]).toEqual([true, 2]);
    await staging.requireUnchanged();
    appendFileSync(link.path, 'more');
    await expect(staging.requireUnchanged()).rejects.toThrow('disk.raw was changed during the import');
  });

  test('is left alone without the right proof', async () => {
    const link = await linkOf();
    await staging.link([{ ...link, proof: '0'.repeat(64) }]);
    expect([staging.receivedBytes, statSync(link.path).nlink]).toEqual([[0], 1]);
  });

  test('is left alone by root if it is private, since the jail would open it to all', async () => {
    await staging.link([await linkOf(0o600)]);
    expect(staging.isWhole).toBe(process.geteuid?.() !== 0);
  });
});
