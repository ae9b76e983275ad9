// A picture of a screen. QEMU can write no file in its jail, so the gateway looks as any viewer does.
import { promisify } from 'node:util';
import { crc32, deflate } from 'node:zlib';
import type { GatewayEnd } from '#libs/byte-stream';
import * as rfb from '#libs/rfb';
import type { Hold } from './picture-memory';

/** Four bytes a pixel: red, green, blue and a spare. */
const FORMAT = Buffer.of(32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 0, 8, 16, 0, 0, 0);

const MAX_PIXELS = 5120 * 2160;

const SIGNATURE = Buffer.from('\x89PNG\r\n\x1a\n', 'latin1');
const EIGHT_BIT_RGB = Buffer.of(8, 2, 0, 0, 0);

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([uint32(data.length), body, uint32(crc32(body))]);
}

/** As PNG has them: each begins with a zero, which says that it is not filtered. */
function rowsOf({ width, height }: rfb.Size, rectangles: readonly rfb.Rectangle[]): Buffer {
  if (width * height > MAX_PIXELS) throw new rfb.RfbError(`a screen of ${width} by ${height} is too large`);
  const rowBytes = 1 + 3 * width;
  const rows = Buffer.alloc(rowBytes * height);
  for (const { x, y, data, ...size } of rectangles) {
    const shown = Math.min(size.width, width - x);
    for (let row = 0; row < size.height; row++) {
      let [from, to] = [4 * row * size.width, (y + row) * rowBytes + 1 + 3 * x];
      for (let left = shown; left > 0; left--, from++) {
        rows[to++] = data[from++] ?? 0;
        rows[to++] = data[from++] ?? 0;
        rows[to++] = data[from++] ?? 0;
      }
    }
  }
  return rows;
}

async function pngOf(size: rfb.Size, rectangles: readonly rfb.Rectangle[]): Promise<Buffer> {
  const header = Buffer.concat([uint32(size.width), uint32(size.height), EIGHT_BIT_RGB]);
  const packed = await promisify(deflate)(rowsOf(size, rectangles));
  return Buffer.concat([SIGNATURE, chunk('IHDR', header), chunk('IDAT', packed), chunk('IEND', Buffer.alloc(0))]);
}

export async function takeScreenshot(stream: GatewayEnd, hold: Hold): Promise<Buffer> {
  const { raw, desktopSize } = rfb.ENCODING;
  const reader = new rfb.ByteReader(stream);
  let size: rfb.Size = await rfb.greetServer(reader, (bytes) => stream.send(bytes));
  const settings = [rfb.setPixelFormat(FORMAT), rfb.setEncodings([raw, desktopSize])];
  await stream.send(Buffer.concat([...settings, rfb.requestUpdate(size, 'all')]));
  for (;;) {
    const message = await rfb.readServerMessage(reader, () => FORMAT, hold);
    if ('bytes' in message) continue;
    const resized = message.rectangles.findLast(({ encoding }) => encoding === desktopSize);
    if (!resized && message.rectangles.length > 0) return pngOf(size, message.rectangles);
    size = resized ?? size;
    await stream.send(rfb.requestUpdate(size, 'all'));
  }
}
