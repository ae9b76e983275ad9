// What a gateway may open a byte stream to a host for. Only the request and the key travel on NATS.
import { z } from 'zod';
import { endpointSchema, idSchema, migrationKeySchema } from './fields';
import { importPurposeSchemas } from './imports';
import { transferPurposeSchemas } from './transfers';

/** One with a `run` counts against the limit of that instance. */
const streamPurposeSchema = z.discriminatedUnion('purpose', [
  /** Sends back what it gets, to show that the gateway reaches the host. */
  z.object({ purpose: z.literal('echo') }),
  ...importPurposeSchemas,
  ...transferPurposeSchemas,
  z.object({ purpose: z.literal('console'), run: idSchema, cursor: z.string().nullable() }),
  /** Carries RFB, to and from QEMU's VNC server. */
  z.object({ purpose: z.literal('screen'), run: idSchema }),
  /** Each press is keys that are down together, by QEMU's names for them. */
  z.object({ purpose: z.literal('keys'), run: idSchema, presses: z.array(z.array(z.string())) }),
]);

export type StreamPurpose = z.infer<typeof streamPurposeSchema>;

export type PurposeOf<Name extends StreamPurpose['purpose']> = Extract<StreamPurpose, { purpose: Name }>;

/** A console announces each piece of output, with the cursor that follows it. */
export const consolePieceSchema = z.object({ cursor: z.string(), isReplay: z.boolean() });

export const MAX_NEAR_ADDRESSES = 32;

/** `near` has the addresses of a gateway that could not reach the host's own. */
export const openStreamCallSchema = z.object({
  call: z.literal('open-stream'),
  for: streamPurposeSchema,
  near: z.array(z.ipv4()).max(MAX_NEAR_ADDRESSES).optional(),
});

/** Where to dial, and a key that is good for one connection. */
export const streamOfferSchema = endpointSchema.omit({ diskPort: true }).extend({ key: migrationKeySchema });

export type StreamOffer = z.infer<typeof streamOfferSchema>;

/** `full` says which limit has been reached. */
export const openStreamAnswerSchema = z.union([
  z.object({ stream: streamOfferSchema }),
  z.object({ full: z.string() }),
]);

export type OpenStreamAnswer = z.infer<typeof openStreamAnswerSchema>;
