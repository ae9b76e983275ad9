// What QEMU sends. No message says how long it is, so each encoding is read far enough to find its end.
import { type ByteReader, RfbError } from './byte-reader';
import { bytesPerPixel, bytesPerTightPixel, ENCODING } from './encodings';
import type { Size } from './handshake';

export type Rectangle = Size & Readonly<{ x: number; y: number; encoding: number; data: Buffer }>;

export type ServerMessage = Readonly<{ rectangles: readonly Rectangle[] }> | Readonly<{ bytes: Buffer }>;

const TYPE = { update: 0, colours: 1, bell: 2 } as const;

/** QEMU's largest screen, 5120 by 2160, is 42 MiB when raw. */
const MAX_MESSAGE_BYTES = 48 << 20;

const HEAD_BYTES = 12;
const TILE = 16;
const HEXTILE = { raw: 1, background: 2, foreground: 4, parts: 8, coloured: 16 } as const;
const TIGHT = { fill: 8, hasFilter: 4, palette: 1, leastCompressed: 12 } as const;

/** Reads that many bytes, and keeps them as part of the rectangle. */
type Take = (length: number) => Promise<Buffer>;

const byteOf = async (take: Take): Promise<number> => (await take(1)).readUInt8();

async function takeHextile(take: Take, { width, height }: Size, pixel: number): Promise<void> {
  for (let y = 0; y < height; y += TILE) {
    for (let x = 0; x < width; x += TILE) {
      const kind = await byteOf(take);
      const colours = (...bits: number[]): number => pixel * bits.filter((bit) => kind & bit).length;
      if (kind & HEXTILE.raw) await take(Math.min(TILE, width - x) * Math.min(TILE, height - y) * pixel);
      else if (kind !== 0) {
        await take(colours(HEXTILE.background, HEXTILE.foreground));
        if (kind & HEXTILE.parts) await take((await byteOf(take)) * (2 + colours(HEXTILE.coloured)));
      }
    }
  }
}

/** Seven bits in each of up to two bytes, and eight in a third. */
async function takeCompactLength(take: Take): Promise<number> {
  const low = await byteOf(take);
  if (low < 0x80) return low;
  const middle = await byteOf(take);
  return (low & 0x7f) | ((middle & 0x7f) << 7) | (middle < 0x80 ? 0 : (await byteOf(take)) << 14);
}

async function takeTight(take: Take, { width, height }: Size, pixel: number): Promise<unknown> {
  const kind = (await byteOf(take)) >> 4;
  if (kind === TIGHT.fill) return take(pixel);
  if (kind > TIGHT.fill) throw new RfbError('QEMU sent a picture that nobody asked for');
  let rowBytes = width * pixel;
  if (kind & TIGHT.hasFilter && (await byteOf(take)) === TIGHT.palette) {
    const colours = (await byteOf(take)) + 1;
    await take(colours * pixel);
    rowBytes = colours === 2 ? Math.ceil(width / 8) : width;
  }
  const bytes = rowBytes * height;
  return take(bytes < TIGHT.leastCompressed ? bytes : await takeCompactLength(take));
}

async function takeData(take: Take, encoding: number, size: Size, format: Buffer): Promise<unknown> {
  switch (encoding) {
    case ENCODING.raw:
      return take(size.width * size.height * bytesPerPixel(format));
    case ENCODING.hextile:
      return takeHextile(take, size, bytesPerPixel(format));
    case ENCODING.tight:
      return takeTight(take, size, bytesPerTightPixel(format));
    case ENCODING.zlib:
    case ENCODING.zrle:
      return take((await take(4)).readUInt32BE());
    case ENCODING.extendedDesktopSize:
      return take(16 * (await take(4)).readUInt8());
    case ENCODING.keyboardLights:
      return take(1);
    case ENCODING.desktopSize:
    case ENCODING.pointerType:
    case ENCODING.scanCodes:
      return undefined;
    default:
      throw new RfbError(`QEMU sent the encoding ${encoding}, which nobody asked for`);
  }
}

async function readRectangles(
  reader: ByteReader,
  format: Buffer,
  hold?: (bytes: number) => void,
): Promise<Rectangle[]> {
  const rectangles: Rectangle[] = [];
  let total = 0;
  for (let left = (await reader.read(3)).readUInt16BE(1); left > 0; left--) {
    const head = await reader.read(HEAD_BYTES);
    const [x, y, encoding] = [head.readUInt16BE(0), head.readUInt16BE(2), head.readInt32BE(8)];
    const size = { width: head.readUInt16BE(4), height: head.readUInt16BE(6) };
    const parts: Buffer[] = [];
    const take: Take = async (length) => {
      if ((total += length) > MAX_MESSAGE_BYTES) throw new RfbError('QEMU sent an update that is too large');
      hold?.(total);
      const part = await reader.read(length);
      parts.push(part);
      return part;
    };
    await takeData(take, encoding, size, format);
    rectangles.push({ x, y, ...size, encoding, data: Buffer.concat(parts) });
  }
  return rectangles;
}

/**
 * `formatOf` is asked once a message has begun, since a viewer may change its pixel format during the wait. `hold` is
 * told an update's size so far before each part is read, and may throw.
 */
export async function readServerMessage(
  reader: ByteReader,
  formatOf: () => Buffer,
  hold?: (bytes: number) => void,
): Promise<ServerMessage> {
  const type = await reader.byte();
  if (type === TYPE.update) return { rectangles: await readRectangles(reader, formatOf(), hold) };
  if (type === TYPE.bell) return { bytes: Buffer.of(type) };
  if (type !== TYPE.colours) throw new RfbError(`QEMU sent a message of type ${type}, which nobody asked for`);
  const head = await reader.read(5);
  return { bytes: Buffer.concat([Buffer.of(type), head, await reader.read(6 * head.readUInt16BE(3))]) };
}

export function encodeUpdate(rectangles: readonly Rectangle[]): Buffer {
  const start = Buffer.of(TYPE.update, 0, rectangles.length >> 8, rectangles.length & 0xff);
  const parts = rectangles.flatMap(({ x, y, width, height, encoding, data }) => {
    const head = Buffer.alloc(HEAD_BYTES);
    [x, y, width, height].forEach((value, index) => head.writeUInt16BE(value, 2 * index));
    head.writeInt32BE(encoding, 8);
    return [head, data];
  });
  return Buffer.concat([start, ...parts]);
}
