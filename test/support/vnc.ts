// A VNC viewer that draws, as RFC 6143 describes. It shares no code with the gateway, whose work it checks.
import type { Duplex } from 'node:stream';
import { constants, inflateSync } from 'node:zlib';

export const ENCODINGS = { raw: 0, hextile: 5, zlib: 6, tight: 7, zrle: 16 } as const;
const DESKTOP_SIZE = -223;

/** Colours are 0xRRGGBB, or with 16 bits in the order 5, 6, 5. */
const FORMATS = {
  32: Buffer.of(32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 16, 8, 0, 0, 0, 0),
  16: Buffer.of(16, 16, 0, 1, 0, 31, 0, 63, 0, 31, 11, 5, 0, 0, 0, 0),
};

type Box = Readonly<{ x: number; y: number; w: number; h: number }>;
type Options = Readonly<{ encoding?: keyof typeof ENCODINGS; bits?: 16 | 32; version?: '003' | '008' }>;

function* tilesOf({ x, y, w, h }: Box, side: number): Generator<Box> {
  for (let top = 0; top < h; top += side)
    for (let left = 0; left < w; left += side)
      yield { x: x + left, y: y + top, w: Math.min(side, w - left), h: Math.min(side, h - top) };
}

/** One zlib stream, which fails if a piece does not carry on from those before it. */
class Inflater {
  private input = Buffer.alloc(0);
  private given = 0;

  next(piece: Buffer): Buffer {
    this.input = Buffer.concat([this.input, piece]);
    const output = inflateSync(this.input, { finishFlush: constants.Z_SYNC_FLUSH }).subarray(this.given);
    this.given += output.length;
    return output;
  }
}

export class VncViewer {
  width = 0;
  height = 0;
  pixels = new Uint32Array();
  /** Called after each update that drew something. */
  onDrawn = (): void => undefined;
  /** Settles with what ended it. */
  ended!: Promise<unknown>;
  readonly seen = new Set<number>();
  private readonly pieces: AsyncIterator<Buffer>;
  private rest = Buffer.alloc(0);
  private readonly inflaters = new Map<string, Inflater>();

  private constructor(
    readonly socket: Duplex,
    private readonly pixelBytes: number,
  ) {
    this.pieces = socket[Symbol.asyncIterator]();
  }

  static async open(socket: Duplex, { encoding = 'raw', bits = 32, version = '008' }: Options = {}) {
    const viewer = new VncViewer(socket, bits / 8);
    await viewer.read(12);
    socket.write(`RFB 003.${version}\n`);
    if (version === '008') socket.write((await viewer.read(await viewer.number(1))).subarray(0, 1));
    await viewer.read(4);
    socket.write(Buffer.of(1));
    viewer.resize(await viewer.number(2), await viewer.number(2));
    await viewer.read(16);
    await viewer.read(await viewer.number(4));
    const encodings = Buffer.of(2, 0, 0, 2, 0, 0, 0, ENCODINGS[encoding], 0, 0, 0, 0);
    encodings.writeInt32BE(DESKTOP_SIZE, 8);
    socket.write(Buffer.concat([Buffer.alloc(4), FORMATS[bits], encodings]));
    viewer.ended = viewer.watch().catch((error: unknown) => error);
    return viewer;
  }

  key(keysym: number, isDown: boolean): void {
    this.socket.write(Buffer.of(4, Number(isDown), 0, 0, 0, 0, keysym >> 8, keysym & 0xff));
  }

  press(character: string): void {
    for (const isDown of [true, false]) this.key(character.charCodeAt(0), isDown);
  }

  private async watch(): Promise<void> {
    for (let incremental = 0; ; incremental = 1) {
      const { width, height } = this;
      this.socket.write(Buffer.of(3, incremental, 0, 0, 0, 0, width >> 8, width & 0xff, height >> 8, height & 0xff));
      const type = await this.number(2);
      if (type !== 0) throw new Error(`a message of type ${type >> 8}`);
      for (let left = await this.number(2); left > 0; left--) {
        const head = await this.read(12);
        const [x = 0, y = 0, w = 0, h = 0] = [0, 2, 4, 6].map((at) => head.readUInt16BE(at));
        await this.draw(head.readInt32BE(8), { x, y, w, h });
      }
      this.onDrawn();
    }
  }

  private async draw(encoding: number, box: Box): Promise<void> {
    const size = this.pixelBytes;
    const packed = async (): Promise<Buffer> => this.inflate(`${encoding}`, await this.read(await this.number(4)));
    const plain = (bytes: Buffer): void => this.paint(box, (at) => bytes.readUIntLE(at * size, size));
    this.seen.add(encoding);
    if (encoding === DESKTOP_SIZE) this.resize(box.w, box.h);
    else if (encoding === ENCODINGS.raw) plain(await this.read(box.w * box.h * size));
    else if (encoding === ENCODINGS.zlib) plain(await packed());
    else if (encoding === ENCODINGS.zrle) this.drawZrle(box, await packed());
    else if (encoding === ENCODINGS.hextile) await this.drawHextile(box);
    else if (encoding === ENCODINGS.tight) await this.drawTight(box);
    else throw new Error(`the encoding ${encoding}`);
  }

  private async drawHextile(box: Box): Promise<void> {
    const colour = async (): Promise<number> => (await this.read(this.pixelBytes)).readUIntLE(0, this.pixelBytes);
    let [back, fore] = [0, 0];
    for (const tile of tilesOf(box, 16)) {
      const kind = await this.number(1);
      if (kind & 1) {
        await this.draw(ENCODINGS.raw, tile);
        continue;
      }
      if (kind & 2) back = await colour();
      if (kind & 4) fore = await colour();
      this.paint(tile, () => back);
      for (let left = kind & 8 ? await this.number(1) : 0; left > 0; left--) {
        const ink = kind & 16 ? await colour() : fore;
        const [at, size] = [await this.number(1), await this.number(1)];
        this.paint({ x: tile.x + (at >> 4), y: tile.y + (at & 15), w: (size >> 4) + 1, h: (size & 15) + 1 }, () => ink);
      }
    }
  }

  private drawZrle(box: Box, bytes: Buffer): void {
    const size = Math.min(this.pixelBytes, 3);
    let at = 0;
    const byte = (): number => bytes.readUInt8(at++);
    const colour = (): number => bytes.readUIntLE((at += size) - size, size);
    const runLength = (last = byte()): number => (last === 255 ? 255 + runLength() : last + 1);
    for (const tile of tilesOf(box, 64)) {
      const kind = byte();
      const palette = Array.from({ length: kind & 127 }, colour);
      let [ink, run] = [0, 0];
      const nextInRun = (): number => {
        if (run === 0 && kind === 128) [ink, run] = [colour(), runLength()];
        else if (run === 0) {
          const index = byte();
          [ink, run] = [palette[index & 127]!, index & 128 ? runLength() : 1];
        }
        run--;
        return ink;
      };
      if (kind === 0) this.paint(tile, colour);
      else if (kind === 1) this.paint(tile, () => palette[0]!);
      else if (kind >= 128) this.paint(tile, nextInRun);
      else at += this.paintIndexed(tile, palette, kind === 2 ? 1 : kind <= 4 ? 2 : 4, bytes.subarray(at));
    }
  }

  private async drawTight(box: Box): Promise<void> {
    const size = Math.min(this.pixelBytes, 3);
    const colourAt = (bytes: Buffer, index: number): number =>
      size === 3 ? bytes.readUIntBE(index * 3, 3) : bytes.readUInt16LE(index * 2);
    const control = await this.number(1);
    for (const stream of [0, 1, 2, 3]) if (control & (1 << stream)) this.inflaters.delete(`tight ${stream}`);
    if (control >> 4 === 8) {
      const ink = colourAt(await this.read(size), 0);
      return this.paint(box, () => ink);
    }
    const count = control & 64 && (await this.number(1)) === 1 ? (await this.number(1)) + 1 : 0;
    const colours = await this.read(count * size);
    const bits = count === 0 ? 8 * size : count === 2 ? 1 : 8;
    const length = Math.ceil((box.w * bits) / 8) * box.h;
    const compact = async (shift = 0): Promise<number> => {
      const byte = await this.number(1);
      return byte < 128 || shift === 14 ? byte << shift : ((byte & 127) << shift) + (await compact(shift + 7));
    };
    const stream = `tight ${(control >> 4) & 3}`;
    const bytes = length < 12 ? await this.read(length) : this.inflate(stream, await this.read(await compact()));
    const palette = Array.from({ length: count }, (_, index) => colourAt(colours, index));
    if (count === 0) this.paint(box, (index) => colourAt(bytes, index));
    else this.paintIndexed(box, palette, bits, bytes);
  }

  /** Gives how many bytes it took. */
  private paintIndexed(box: Box, palette: readonly number[], bits: number, bytes: Buffer): number {
    const rowBytes = Math.ceil((box.w * bits) / 8);
    this.paint(box, (index) => {
      const bit = (index % box.w) * bits;
      const byte = bytes.readUInt8(Math.floor(index / box.w) * rowBytes + (bit >> 3));
      return palette[(byte >> (8 - bits - (bit & 7))) & ((1 << bits) - 1)]!;
    });
    return rowBytes * box.h;
  }

  private paint({ x, y, w, h }: Box, colourOf: (index: number) => number): void {
    const { pixels, width } = this;
    for (let row = 0, index = 0; row < h; row++)
      for (let column = 0; column < w; column++) pixels[(y + row) * width + x + column] = colourOf(index++) & 0xffffff;
  }

  private resize(width: number, height: number): void {
    [this.width, this.height, this.pixels] = [width, height, new Uint32Array(width * height)];
  }

  private inflate(name: string, piece: Buffer): Buffer {
    const inflater = this.inflaters.get(name) ?? new Inflater();
    this.inflaters.set(name, inflater);
    return inflater.next(piece);
  }

  private async number(bytes: number): Promise<number> {
    return (await this.read(bytes)).readUIntBE(0, bytes);
  }

  private async read(length: number): Promise<Buffer> {
    while (this.rest.length < length) {
      const { done, value } = await this.pieces.next();
      if (done) throw new Error('the connection has closed');
      this.rest = Buffer.concat([this.rest, value]);
    }
    const bytes = this.rest.subarray(0, length);
    this.rest = this.rest.subarray(length);
    return bytes;
  }
}

/**
 * A boot sector that hides the cursor, clears the screen, and then shows each key that is typed, in white on blue. It
 * sends > to the serial port once it is ready, and then each character. It sleeps between keys.
 */
export function typewriterDisk(): Buffer {
  const code = [
    'b80300cd10', // mov ax, 3; int 10h: text mode
    'b401b90020cd10', // mov ah, 1; mov cx, 2000h; int 10h: no cursor
    'b800b88ec031fffb', // mov ax, 0b800h; mov es, ax; xor di, di; sti
    'baf803b03eee', // mov dx, 3f8h; mov al, '>'; out dx, al
    'f4b401cd1674f9', // wait: hlt; look: mov ah, 1; int 16h; jz wait
    'b400cd16ee', // mov ah, 0; int 16h; out dx, al
    'b41fabebf0', // mov ah, 1fh; stosw; jmp look
  ];
  const disk = Buffer.alloc(2 ** 20);
  disk.write(code.join(''), 'hex');
  disk.writeUInt16BE(0x55aa, 510);
  return disk;
}

/** How many characters the typewriter has shown. Each has a blue corner in its cell of 9 by 16 pixels. */
export function typedOn({ pixels, width }: Pick<VncViewer, 'pixels' | 'width'>): number {
  let count = 0;
  while (pixels[Math.floor(count / 80) * 16 * width + (count % 80) * 9]) count++;
  return count;
}
