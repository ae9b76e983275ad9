import { z } from 'zod';
import { digestSchema, diskIdSchema, forwardSchema, idSchema, seenSchema } from './fields';

export const runSpecSchema = z.object({
  name: z.string(),
  driver: z.string(),
  cores: z.int().positive(),
  memoryMiB: z.int().positive(),
  ha: z.boolean(),
  /** `url` is relative to the gateway that the host joined. */
  image: z.object({ digest: digestSchema, url: z.string() }).nullable(),
  /** The first is the root disk: an overlay on `image`, made when the host does not have it yet. */
  disks: z.array(z.object({ id: diskIdSchema, storage: z.enum(['local', 'shared']) })),
  /** The disks have been booted before, so a missing one is a failure and must not be made anew. */
  disksExist: z.boolean(),
  /** A `hostPort` of null asks for any free port. */
  forwards: z.array(forwardSchema.extend({ hostPort: z.int().nullable() })),
  userData: z.string().optional(),
});

const runOrderSchema = z.object({
  run: idSchema,
  instance: idSchema,
  want: z.enum(['running', 'paused', 'shutdown', 'suspended', 'gone']),
  spec: runSpecSchema.optional(),
});

export const ordersSchema = seenSchema.extend({
  protocol: z.int(),
  heartbeatMs: z.int().positive(),
  runs: z.array(runOrderSchema),
  purge: z.array(diskIdSchema).optional(),
});

export type RunSpec = z.infer<typeof runSpecSchema>;
export type RunOrder = z.infer<typeof runOrderSchema>;
export type Orders = z.infer<typeof ordersSchema>;
