// Streams that carry files, and a command's input, between a gateway and a guest.
import { z } from 'zod';
import { idSchema } from './fields';

const pathSchema = z.string().min(1).max(8192);
const modeSchema = z.int().min(0).max(0o777);
const bytesSchema = z.int().nonnegative();

/** `owner` is that of the file which is replaced, as UID:GID. */
const pushTargetSchema = z.object({ path: pathSchema, mode: modeSchema, owner: z.string().max(64).optional() });

/** The guest has written `doneBytes` to `draft`, through `handle`. The host announces it as it goes, and returns it. */
export const pushStateSchema = z.object({
  target: pushTargetSchema,
  draft: pathSchema,
  handle: z.int(),
  doneBytes: bytesSchema,
  isWhole: z.boolean(),
});

/** The host announces it ahead of the bytes. `sizeBytes` is what the file had when it was opened. */
export const pullStateSchema = z.object({ handle: z.int(), mode: modeSchema.optional(), sizeBytes: bytesSchema });

export type PushTarget = Readonly<z.infer<typeof pushTargetSchema>>;
export type PushState = Readonly<z.infer<typeof pushStateSchema>>;
export type PullState = Readonly<z.infer<typeof pullStateSchema>>;

/** With `resume`, the host goes on where the one that the guest has left got to. */
export const transferPurposeSchemas = [
  z.object({
    purpose: z.literal('push'),
    run: idSchema,
    path: pathSchema,
    name: z.string().optional(),
    mode: modeSchema.optional(),
    resume: pushStateSchema.optional(),
  }),
  z.object({
    purpose: z.literal('pull'),
    run: idSchema,
    path: pathSchema,
    resume: pullStateSchema.extend({ doneBytes: bytesSchema }).optional(),
  }),
  /** The bytes are its standard input. The result is that of the call `exec`. */
  z.object({
    purpose: z.literal('exec'),
    run: idSchema,
    command: z.array(z.string()).min(1),
    timeoutMs: z.int().positive(),
  }),
] as const;
