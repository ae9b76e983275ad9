// The short forms for "nothing has changed", which make a settled host cost the same whatever it runs. An agent need not
// know them: it gets short orders only in answer to a short heartbeat.
import { z } from 'zod';
import { seenSchema } from './fields';
import { type Heartbeat, heartbeatSchema } from './heartbeat';
import { grantSchema } from './orders';

/** It stands for the heartbeat numbered `same`, with these fields in place of that one's. */
export const shortHeartbeatSchema = z.object({
  boot: z.string().max(256),
  seq: z.int().nonnegative(),
  seen: seenSchema.nullable(),
  same: z.int().nonnegative(),
});

/** The agent's orders stand. With `resend`, the monitor lacks the heartbeat that a short one stood for. */
export const shortOrdersSchema = seenSchema.extend({
  protocol: z.int(),
  boot: z.string(),
  lease: grantSchema.optional(),
  resend: z.boolean().optional(),
});

export type ShortHeartbeat = z.infer<typeof shortHeartbeatSchema>;
export type ShortOrders = z.infer<typeof shortOrdersSchema>;

export const isWholeHeartbeat = (message: unknown): boolean =>
  typeof message === 'object' && message !== null && 'runs' in message;

/** Gives `undefined` for a message that is neither. */
export const readHeartbeat = (message: unknown): Heartbeat | ShortHeartbeat | undefined =>
  (isWholeHeartbeat(message) ? heartbeatSchema : shortHeartbeatSchema).safeParse(message).data;
