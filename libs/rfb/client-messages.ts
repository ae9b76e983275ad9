// What a viewer sends.
import { type ByteReader, RfbError } from './byte-reader';
import { bytesPerPixel, isRelayed, PIXEL_FORMAT_BYTES } from './encodings';
import type { Size } from './handshake';

/** `bytes` is what QEMU is to get of it. */
export type ClientMessage = Readonly<{ bytes: Buffer }> &
  (
    | Readonly<{ is: 'format'; format: Buffer }>
    | Readonly<{ is: 'encodings'; encodings: readonly number[] }>
    | Readonly<{ is: 'key'; key: string; isDown: boolean }>
    | Readonly<{ is: 'request' | 'other' }>
  );

const TYPE = { format: 0, encodings: 2, request: 3, key: 4, pointer: 5, clipboard: 6, resize: 251, qemu: 255 } as const;

const SKIP_BYTES = 64 << 10;

export const setPixelFormat = (format: Buffer): Buffer => Buffer.concat([Buffer.of(TYPE.format, 0, 0, 0), format]);

export function setEncodings(encodings: readonly number[]): Buffer {
  const bytes = Buffer.alloc(4 + 4 * encodings.length);
  bytes.writeUInt8(TYPE.encodings);
  bytes.writeUInt16BE(encodings.length, 2);
  encodings.forEach((encoding, index) => bytes.writeInt32BE(encoding, 4 + 4 * index));
  return bytes;
}

export function requestUpdate({ width, height }: Size, what: 'all' | 'changes'): Buffer {
  const bytes = Buffer.of(TYPE.request, Number(what === 'changes'), 0, 0, 0, 0, 0, 0, 0, 0);
  bytes.writeUInt16BE(width, 6);
  bytes.writeUInt16BE(height, 8);
  return bytes;
}

async function readFormat(reader: ByteReader): Promise<ClientMessage> {
  const format = Buffer.from((await reader.read(3 + PIXEL_FORMAT_BYTES)).subarray(3));
  if (![1, 2, 4].includes(bytesPerPixel(format))) throw new RfbError('a pixel must have 8, 16 or 32 bits');
  return { is: 'format', format, bytes: setPixelFormat(format) };
}

async function readEncodings(reader: ByteReader): Promise<ClientMessage> {
  const count = (await reader.read(3)).readUInt16BE(1);
  const list = await reader.read(4 * count);
  const offered = Array.from({ length: count }, (_, index) => list.readInt32BE(4 * index));
  const encodings = [...new Set(offered)].filter(isRelayed);
  return { is: 'encodings', encodings, bytes: setEncodings(encodings) };
}

/** A guest has no clipboard that QEMU could reach, and QEMU would hand the text to other viewers. */
async function skipClipboard(reader: ByteReader): Promise<ClientMessage> {
  for (let left = (await reader.read(7)).readUInt32BE(3); left > 0; left -= SKIP_BYTES)
    await reader.read(Math.min(left, SKIP_BYTES));
  return { is: 'other', bytes: Buffer.alloc(0) };
}

export async function readClientMessage(reader: ByteReader): Promise<ClientMessage> {
  const type = await reader.byte();
  const whole = async (length: number): Promise<Buffer> =>
    Buffer.concat([Buffer.of(type), await reader.read(length - 1)]);
  switch (type) {
    case TYPE.format:
      return readFormat(reader);
    case TYPE.encodings:
      return readEncodings(reader);
    case TYPE.request:
      return { is: 'request', bytes: await whole(10) };
    case TYPE.key: {
      const bytes = await whole(8);
      // A letter that goes down with Shift may come up without it.
      return { is: 'key', key: bytes.toString('latin1', 4).toLowerCase(), isDown: bytes.readUInt8(1) !== 0, bytes };
    }
    case TYPE.pointer:
      return { is: 'other', bytes: await whole(6) };
    case TYPE.clipboard:
      return skipClipboard(reader);
    case TYPE.resize: {
      const head = await whole(8);
      return { is: 'other', bytes: Buffer.concat([head, await reader.read(16 * head.readUInt8(6))]) };
    }
    case TYPE.qemu: {
      const bytes = await whole(12);
      if (bytes.readUInt8(1) !== 0) throw new RfbError('the screen has no sound');
      return { is: 'key', key: `code ${bytes.readUInt32BE(8)}`, isDown: bytes.readUInt16BE(2) !== 0, bytes };
    }
    default:
      throw new RfbError(`RFB has no message of type ${type} here`);
  }
}
