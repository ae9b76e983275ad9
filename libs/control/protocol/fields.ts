import { z } from 'zod';
import { PROTOCOLS } from '#libs/domain';

/** Ids become file names on hosts and stream names in the log. */
export const idSchema = z.string().regex(/^[\w-]{1,64}$/);

/** A disk's id is its instance's with a suffix. */
export const diskIdSchema = z.string().regex(/^[\w-]{1,128}$/);

export const digestSchema = z.string().regex(/^sha256:[0-9a-f]{64}$/);

/** `url` is relative to the gateway that the host joined. */
export const blobSchema = z.object({ digest: digestSchema, url: z.string() });

/** A disc in a CD drive. `insertion` tells it from the same disc put in again. */
export const discSchema = z.object({ digest: digestSchema, insertion: idSchema.optional() });

export const mediumSchema = discSchema.extend({ url: z.string(), format: z.literal('iso') });

export const ejectionSchema = discSchema.extend({ drive: z.int().nonnegative() });

export const macSchema = z.string().regex(/^([0-9a-f]{2}:){5}[0-9a-f]{2}$/);

/** The name of a pool. */
export const storageSchema = z.string().regex(/^[A-Za-z0-9][\w.-]{0,62}$/);

/** One connection to Ceph, with its nonce, such as `10.0.0.11:0/3710147553`. */
export const clientSchema = z.string().regex(/^[\da-f.:[\]]{2,47}:\d{1,5}\/\d{1,10}$/);

export const seenSchema = z.object({ generation: z.int().nonnegative(), position: z.int().nonnegative() });

export const portSchema = z.int().min(1).max(65_535);

export const migrationKeySchema = z.string().regex(/^[0-9a-f]{64}$/);

export const forwardSchema = z.object({ guestPort: portSchema, hostPort: portSchema, protocol: z.enum(PROTOCOLS) });

/** Where a migration's target listens. It has a `diskPort` if disks are to be copied. */
export const endpointSchema = z.object({
  address: z.string().regex(/^[\w.:-]{1,253}$/),
  port: portSchema,
  diskPort: portSchema.nullable(),
});

/** How far some work is, as a service tells a host. */
export const progressFields = {
  doing: z.string().max(64),
  doneBytes: z.int().nonnegative(),
  totalBytes: z.int().nonnegative().nullable(),
};

export { isOlder, type Seen } from '#libs/domain';
