// Messages on a connection. A frame is a kind, a position, a length, and that many bytes.
import type { Duplex } from 'node:stream';

export const MAX_FRAME_BYTES = 2 << 20;

export type Frame = Readonly<{ kind: number; position: number; bytes: Buffer }>;

const HEAD_BYTES = 13;

/** Resolves once the bytes have left, so that a slow reader slows the sender and fills no memory. */
export function sendFrame(
  socket: Duplex,
  kind: number,
  position: number,
  bytes: Buffer = Buffer.alloc(0),
): Promise<void> {
  const head = Buffer.alloc(HEAD_BYTES);
  head.writeUInt8(kind);
  head.writeBigUInt64BE(BigInt(position), 1);
  head.writeUInt32BE(bytes.length, 9);
  return new Promise((resolve, reject) => {
    // Both parts leave in one packet.
    socket.cork();
    socket.write(head);
    socket.write(bytes, (error) => (error ? reject(error) : resolve()));
    socket.uncork();
  });
}

export class BadFrame extends Error {}

export async function* framesOf(socket: Duplex): AsyncGenerator<Frame, void> {
  let head: Buffer | undefined;
  let [part, filled] = [Buffer.alloc(HEAD_BYTES), 0];
  for await (const chunk of socket.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    for (let at = 0; at < chunk.length || filled === part.length;) {
      const copied = chunk.copy(part, filled, at);
      [at, filled] = [at + copied, filled + copied];
      if (filled < part.length) break;
      if (head) {
        yield { kind: head.readUInt8(), position: Number(head.readBigUInt64BE(1)), bytes: part };
        [head, part, filled] = [undefined, Buffer.alloc(HEAD_BYTES), 0];
      } else {
        if (part.readUInt32BE(9) > MAX_FRAME_BYTES) throw new BadFrame('a piece is too large');
        [head, part, filled] = [part, Buffer.allocUnsafe(part.readUInt32BE(9)), 0];
      }
    }
  }
}
