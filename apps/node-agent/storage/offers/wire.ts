// How one host hands the files of disks to another. A connection is TLS with a pre-shared key, and carries one request
// and its answer. Both are frames: a kind, a position, a length, and that many bytes.
import { hash } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { z } from 'zod';
import { diskIdSchema } from '#libs/control';
import { manifestSchema } from '../pools/dir/manifest';
import { isSideSuffix } from '../side-files';

export const MAX_FRAME_BYTES = 2 << 20;

/** A connection that is silent for this long is given up. */
export const SILENCE_MS = 60_000;

/** It travels in the clear, and tells the server which key to use. */
export const identityOf = (key: string): string => hash('sha256', `drover offer ${key}`);

export const FRAME = {
  /** A request, or the answer to one for a disk. */
  json: 1,
  /** Bytes of a file at that position. All between them is zeros. Without bytes it says only how far the work is. */
  data: 2,
  /** The position is the length of the file. */
  end: 3,
  /** A sentence. To ask again would not help. */
  refusal: 4,
} as const;

const suffixSchema = z.string().refine(isSideSuffix);
const lengthSchema = z.int().nonnegative();

const fileSchema = z.discriminatedUnion('want', [
  z.object({ want: z.literal('layer'), id: diskIdSchema, layer: z.string() }),
  z.object({ want: z.literal('side-file'), id: diskIdSchema, suffix: suffixSchema }),
  z.object({ want: z.literal('memory'), id: diskIdSchema }),
]);

export const requestSchema = z.union([
  z.object({ disk: diskIdSchema }),
  /** `from` lets a copy go on after a connection broke. */
  z.object({ file: fileSchema, from: lengthSchema }),
]);

export const listingSchema = z.object({
  manifest: manifestSchema,
  bytes: z.int().positive(),
  lengths: z.record(z.string(), lengthSchema),
  sideFiles: z.array(suffixSchema).max(1024),
});

export type WantedFile = z.infer<typeof fileSchema>;
export type Request = z.infer<typeof requestSchema>;
export type Listing = z.infer<typeof listingSchema>;

export type Frame = Readonly<{ kind: number; position: number; bytes: Buffer }>;

const HEAD_BYTES = 13;

/** Resolves once the bytes have left, so that a slow reader slows the sender and fills no memory. */
export function send(socket: Duplex, kind: number, position: number, bytes: Buffer = Buffer.alloc(0)): Promise<void> {
  const head = Buffer.alloc(HEAD_BYTES);
  head.writeUInt8(kind);
  head.writeBigUInt64BE(BigInt(position), 1);
  head.writeUInt32BE(bytes.length, 9);
  return new Promise((resolve, reject) => {
    socket.write(head);
    socket.write(bytes, (error) => (error ? reject(error) : resolve()));
  });
}

export const sendJson = (socket: Duplex, value: Request | Listing): Promise<void> =>
  send(socket, FRAME.json, 0, Buffer.from(JSON.stringify(value)));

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
