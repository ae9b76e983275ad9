// What a viewer and its server have agreed on, so that another QEMU can take the server's place and the viewer never
// know. Each side is passed whole messages alone, so a change of server falls between two of them.
import { RfbError } from './byte-reader';
import { type ClientMessage, requestUpdate, setEncodings, setPixelFormat } from './client-messages';
import { ENCODING } from './encodings';
import type { ServerInit, Size } from './handshake';
import { encodeUpdate, type Rectangle, type ServerMessage } from './server-messages';

const NOTHING = Buffer.alloc(0);
const MAX_HELD_KEYS = 16;
const ZLIB_HEADER_BYTES = 2;
const TIGHT_RESETS = 0x0f;

const KEEPS_ZLIB_STATE: readonly number[] = [ENCODING.zlib, ENCODING.zrle, ENCODING.tight];
const RESIZES: readonly number[] = [ENCODING.desktopSize, ENCODING.extendedDesktopSize];

/**
 * Makes a new server's first rectangle fit the zlib state that the last one left in the viewer. Tight can tell it to
 * start afresh. The others have one stream for ever, but each rectangle ends a block, and the new server's blocks refer
 * to nothing before themselves. So without their header they carry the old stream on.
 */
function spliced({ encoding, data }: Rectangle): Buffer {
  if (encoding === ENCODING.tight) return Buffer.concat([Buffer.of(data.readUInt8() | TIGHT_RESETS), data.subarray(1)]);
  const shorter = Buffer.from(data.subarray(ZLIB_HEADER_BYTES));
  shorter.writeUInt32BE(shorter.length - 4);
  return shorter;
}

export class ViewerState {
  format: Buffer;
  private size: Size;
  private encodings: readonly number[] = [];
  private hasAsked = false;
  /** The messages that pressed them. QEMU drops the release of a key that it did not see go down. */
  private readonly heldKeys = new Map<string, Buffer>();
  /** The encodings for which the viewer has zlib state, and those of them for which the server has none. */
  private readonly inflating = new Set<number>();
  private stale = new Set<number>();

  constructor({ format, width, height }: ServerInit) {
    this.format = format;
    this.size = { width, height };
  }

  /** Gives what the server is to get. */
  fromViewer(message: ClientMessage): Buffer {
    if (message.is === 'format') this.format = message.format;
    if (message.is === 'encodings') this.encodings = message.encodings;
    if (message.is === 'request') this.hasAsked = true;
    if (message.is === 'key' && !message.isDown) this.heldKeys.delete(message.key);
    if (message.is === 'key' && message.isDown && this.heldKeys.size < MAX_HELD_KEYS)
      this.heldKeys.set(message.key, message.bytes);
    return message.bytes;
  }

  /** Gives what the viewer is to get. */
  fromServer(message: ServerMessage): Buffer {
    if ('bytes' in message) return message.bytes;
    return encodeUpdate(
      message.rectangles.map((rectangle) => {
        const { encoding, width, height } = rectangle;
        if (RESIZES.includes(encoding)) this.size = { width, height };
        if (KEEPS_ZLIB_STATE.includes(encoding)) this.inflating.add(encoding);
        return this.stale.delete(encoding) ? { ...rectangle, data: spliced(rectangle) } : rectangle;
      }),
    );
  }

  /** Gives what brings a new server and the viewer into step. */
  changeServer(server: ServerInit): Readonly<{ toServer: Buffer; toViewer: Buffer }> {
    this.stale = new Set(this.inflating);
    const request = this.hasAsked ? requestUpdate(server, 'all') : NOTHING;
    const settings = [setPixelFormat(this.format), setEncodings(this.encodings)];
    return {
      toServer: Buffer.concat([...settings, ...this.heldKeys.values(), request]),
      toViewer: this.resize(server),
    };
  }

  private resize({ width, height }: Size): Buffer {
    const isSame = width === this.size.width && height === this.size.height;
    // QEMU tells its size by itself to a viewer that knows the extended message.
    if (isSame || this.encodings.includes(ENCODING.extendedDesktopSize)) return NOTHING;
    if (!this.encodings.includes(ENCODING.desktopSize))
      throw new RfbError('the screen has changed its size, which this viewer cannot follow');
    const rectangle = { x: 0, y: 0, width, height, encoding: ENCODING.desktopSize, data: NOTHING };
    return this.fromServer({ rectangles: [rectangle] });
  }
}
