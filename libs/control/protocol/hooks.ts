import { z } from 'zod';
import { makeStorable, PROTOCOLS, RECORDS_KEPT, WORKLOAD_STATES } from '#libs/domain';
import { blobSchema, digestSchema, idSchema, portSchema } from './fields';

export const portRangeSchema = z
  .object({ from: portSchema, to: portSchema, protocol: z.enum(PROTOCOLS) })
  .refine(({ from, to }) => from <= to);

/** It is run at most once for its id, however often and to whichever run of the guest it is ordered. */
export const hookOrderSchema = z.object({
  hook: idSchema,
  /** The unit's id, which names its folder in the guest. */
  unit: idSchema,
  charm: blobSchema,
  /** On the gateway: `GET` gives its context, and `PUT` with `/output` added takes what it printed. */
  url: z.string(),
  timeoutMs: z.int().positive(),
  /** Leave it to an operator's shell, for as long as this is set. */
  hold: z.boolean().optional(),
  /** It begins a series, in which this many may follow. Its context lists them. */
  more: z.int().positive().optional(),
});

const text = (maxLength: number): z.ZodType<string, string> => z.string().max(maxLength).transform(makeStorable);

const standingFields = {
  workload: z.object({ state: z.enum(WORKLOAD_STATES), message: text(1000) }).optional(),
  applicationVersion: text(128).optional(),
};

export const hookReportSchema = z.object({
  hook: idSchema,
  error: text(300).nullable(),
  output: digestSchema.nullable(),
  effects: z
    .object({
      settings: z
        .array(z.object({ relation: z.int(), key: text(256), value: text(65_536) }))
        .max(1000)
        .optional(),
      ports: z.array(portRangeSchema).max(64).optional(),
      ...standingFields,
    })
    .optional(),
  earlier: z
    .object({
      count: z.int().positive(),
      outputs: z.array(z.object({ index: z.int().nonnegative(), output: digestSchema })).max(RECORDS_KEPT),
      ...standingFields,
    })
    .optional(),
});

export type HookOrder = z.infer<typeof hookOrderSchema>;
export type HookOutcome = z.infer<typeof hookReportSchema>;
