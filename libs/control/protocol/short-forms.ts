// The short forms for "nothing has changed", which make a settled host cost the same whatever it runs. An agent need not
// know them: it gets brief orders only in answer to a brief heartbeat.
import { z } from 'zod';
import { seenSchema } from './fields';
import { grantSchema } from './orders';
import { parseJson } from './reader';

/** It stands for the heartbeat numbered `same`, with these fields in place of that one's. */
export const shortHeartbeatSchema = z.object({
  boot: z.string().max(256),
  seq: z.int().nonnegative(),
  seen: seenSchema.nullable(),
  same: z.int().nonnegative(),
});

/** The agent's orders stand. With `resend`, the monitor lacks the heartbeat that a brief one stood for. */
export const shortOrdersSchema = seenSchema.extend({
  protocol: z.int(),
  boot: z.string(),
  lease: grantSchema.optional(),
  resend: z.boolean().optional(),
});

export type ShortHeartbeat = z.infer<typeof shortHeartbeatSchema>;
export type ShortOrders = z.infer<typeof shortOrdersSchema>;

const AS_OUR_AGENT_WRITES =
  /^\{"boot":"([\w-]{1,256})","seq":(\d{1,15}),"seen":\{"generation":(\d{1,15}),"position":(\d{1,15})\},"same":(\d{1,15})\}$/;

/** Nearly all that a monitor hears is in one form, which it can read in a tenth of the time. */
export function readShortHeartbeat(text: string): ShortHeartbeat | undefined {
  const [, boot, seq, generation, position, same] = AS_OUR_AGENT_WRITES.exec(text) ?? [];
  if (boot === undefined) return shortHeartbeatSchema.safeParse(parseJson(text)).data;
  const seen = { generation: Number(generation), position: Number(position) };
  return { boot, seq: Number(seq), seen, same: Number(same) };
}

export const isWholeHeartbeat = (text: string): boolean => text.includes('"runs"');
