import { z } from 'zod';
import { makeStorable, PREFERENCE_FIELDS, type Preferences } from '#libs/domain';
import { plainSchemasOf } from './plain-fields';

const storableSchema = z.string().refine((text) => makeStorable(text) === text);

const labels = z.record(storableSchema, storableSchema);

const fields = z.object({
  ...plainSchemasOf(PREFERENCE_FIELDS, { text: storableSchema }),
  host: storableSchema.nullable(),
  hostLabels: labels,
  labels,
  hints: z.record(storableSchema, z.union([storableSchema, z.number(), z.boolean()])),
}) satisfies z.ZodType<Required<Preferences>>;

/** No guest depends on them, so ones that make no sense must not cost the message or the record that holds them. */
export const preferencesSchema: z.ZodType<Preferences | undefined, Preferences | undefined> = fields
  .partial()
  .optional()
  .catch(undefined);
