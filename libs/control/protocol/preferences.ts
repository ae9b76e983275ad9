import { z } from 'zod';
import { makeStorable, type Preferences } from '#libs/domain';

export const storableSchema = z.string().refine((text) => makeStorable(text) === text);

const labels = z.record(storableSchema, storableSchema);

const fields = z.object({
  protected: z.boolean(),
  labels,
  priority: z.int32(),
  autostart: z.boolean(),
  retryBroken: z.boolean(),
  anyCpu: z.boolean(),
  manual: z.boolean(),
  role: storableSchema,
  host: storableSchema.nullable(),
  hostLabels: labels,
  apart: storableSchema.nullable(),
  hints: z.record(storableSchema, z.union([storableSchema, z.number(), z.boolean()])),
  cpu: storableSchema.nullable(),
}) satisfies z.ZodType<Required<Preferences>>;

/** No guest depends on them, so ones that make no sense must not cost the message or the record that holds them. */
export const preferencesSchema: z.ZodType<Preferences | undefined, Preferences | undefined> = fields
  .partial()
  .optional()
  .catch(undefined);
