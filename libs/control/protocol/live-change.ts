import { z } from 'zod';
import { LIVE_FIELDS } from '#libs/domain';
import { idSchema } from './fields';
import { hardwareSchema } from './hardware';
import { runSpecSchema } from './spec';

const liveSpecSchema = runSpecSchema
  .pick({ cores: true, memoryMiB: true, nics: true, forwards: true, cdroms: true })
  .partial();

/** The guest is to have the value that `to` has for `field`, with these parts of its hardware. It is tried once. */
export const changeOrderSchema = z.object({
  attempt: idSchema,
  field: z.enum(LIVE_FIELDS),
  to: liveSpecSchema,
  hardware: hardwareSchema.pick({ devices: true, nics: true, growth: true }).partial(),
});

export type ChangeOrder = z.infer<typeof changeOrderSchema>;
