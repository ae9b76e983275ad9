// Pools, and the disks in them, as the cluster and a host tell each other of them.
import { z } from 'zod';
import { diskIdSchema, digestSchema, idSchema, storageSchema } from './fields';

/** A pool that an admin has defined. Every host knows `local` and `shared` by itself. */
export const poolOrderSchema = z.discriminatedUnion('kind', [
  z.object({
    name: storageSchema,
    /** Tells it from an earlier pool of that name. */
    id: idSchema,
    kind: z.literal('dir'),
    path: z.string(),
    shared: z.boolean(),
    /** What a shared folder must hold, once some host has reported that. It tells the storage from a bare mount point. */
    folderId: idSchema.optional(),
  }),
  z.object({
    name: storageSchema,
    id: idSchema,
    kind: z.literal('rbd'),
    /** Ceph's name for it. */
    pool: z.string(),
    /** The path of Ceph's configuration on each host, which names the monitors and the keyring. */
    conf: z.string(),
    /** The Ceph user that the agent acts as, without `client.`. */
    user: z.string(),
  }),
]);

/** Where a disk is. `namespace` is its project's id, which only an `rbd` pool uses. */
export const diskRefSchema = z.object({ id: diskIdSchema, storage: storageSchema, namespace: idSchema.optional() });

/** An id alone is a disk or a file in `local` or `shared`. Any other is `POOL/NAMESPACE/ID`. */
export const purgeSchema = z.string().regex(/^([\w.-]{1,63}\/[\w-]{1,64}\/)?[\w-]{1,128}$/);

export const idOfPurge = (purge: string): string => purge.slice(purge.lastIndexOf('/') + 1);

/** A snapshot's size is what it holds that the one before it does not. */
export const snapshotSizeSchema = z.object({ tag: idSchema, sizeMiB: z.int().nonnegative() });

export const foundDiskSchema = diskRefSchema.extend({
  sizeMiB: z.int().nonnegative(),
  /** The image that it is an overlay on. */
  digest: digestSchema.nullable(),
  snapshots: z.array(snapshotSizeSchema),
  /** Some process has it open. */
  inUse: z.boolean(),
});

export type PoolOrder = z.infer<typeof poolOrderSchema>;
export type DiskRef = z.infer<typeof diskRefSchema>;
export type FoundDisk = z.infer<typeof foundDiskSchema>;
