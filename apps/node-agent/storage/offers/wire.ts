// How one host hands the files of disks to another. A connection is TLS with a pre-shared key, and carries one request
// and its answer. Both are frames.
import type { Duplex } from 'node:stream';
import { z } from 'zod';
import { diskIdSchema } from '#libs/control';
import { sendFrame } from '#libs/runtime';
import { manifestSchema } from '../pools/dir/manifest';
import { isSideSuffix } from '../side-files';

/** A connection that is silent for this long is given up. */
export const SILENCE_MS = 60_000;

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

export const sendJson = (socket: Duplex, value: Request | Listing): Promise<void> =>
  sendFrame(socket, FRAME.json, 0, Buffer.from(JSON.stringify(value)));
