import { z } from 'zod';
import { RUN_FIELDS, type RunFields } from '#libs/instance-fields';
import {
  blobSchema,
  clientSchema,
  diskIdSchema,
  endpointSchema,
  forwardSchema,
  idSchema,
  macSchema,
  mediumSchema,
  migrationKeySchema,
  portSchema,
  storageSchema,
} from './fields';
import { diskRefSchema } from './pools';
import { hardwareSchema, identitySchema } from './hardware';
import { plainSchemasOf } from './plain-fields';

export const diskSchema = diskRefSchema.extend({
  /** `root`, or the user's name for it, which the guest sees as its serial number. */
  name: z.string(),
  /** It is grown to this, and never shrunk. Null leaves it the size of its image. */
  sizeMiB: z.int().positive().nullable(),
  /** What it is an overlay on. Without one it starts blank. */
  image: blobSchema.nullable(),
  /** It has been booted before, so if it is missing that is a failure, and it must not be made anew. */
  exists: z.boolean(),
  /** It has left the trash, and may still lie under one of these ids. It is renamed before anything opens it. */
  formerly: z.array(diskIdSchema).readonly().optional(),
  /** The Ceph clients of fenced runs. They are blocklisted before anything opens it. */
  barred: z.array(clientSchema).readonly().optional(),
  /**
   * It is being restored while its guest runs. Whatever it does not hold yet is read from a backup-worker, and the host
   * copies all of that in. It is made blank, and its run's `filled` names it once it stands alone.
   */
  behind: z.boolean().optional(),
  /** On a migration's target: it is a copy of this disk of the source's. Where some disks have this, the rest are shared. */
  copyOf: diskRefSchema.optional(),
  /** The host only keeps this, to tell a restored log which volume the disk is. */
  volume: z.object({ id: idSchema, name: z.string(), keep: z.boolean() }).optional(),
});

/** Where another host hands out the files of disks. `key` encrypts that, and says which files. */
export const sourceSchema = z.object({
  address: endpointSchema.shape.address,
  port: portSchema,
  key: migrationKeySchema,
});

const nicSchema = z.object({
  mac: macSchema,
  network: z.string(),
  /** Null on a `user` network. */
  bridge: z.string().nullable(),
  vlan: z.int().nullable(),
  /** What drover has handed out. Null leaves it to DHCP. */
  ip: z.object({ address: z.ipv4(), prefix: z.int(), gateway: z.ipv4().nullable() }).nullable(),
  dns: z.array(z.string()),
});

/** A guest's saved memory. It lies among the disks, and is purged like one. */
export const memoryFileSchema = z.object({ id: diskIdSchema, storage: storageSchema });

/**
 * The state of a guest's TPM starts from `image`, a qcow2 file, or else blank. With `exists` the guest has had it, so if
 * it is missing that is a failure, and it must not be made anew.
 */
export const tpmStateSchema = z.object({ image: blobSchema.nullable(), exists: z.boolean() });

export const runSpecSchema = z.object({
  // The orders and the records of an earlier release lack the fields that have come since. None lacks these three.
  ...plainSchemasOf(RUN_FIELDS, { defaulted: true }),
  ...plainSchemasOf(['driver', 'cores', 'memoryMiB']),
  name: z.string(),
  /** The host only keeps these, to tell a restored log whose the guest is. */
  project: z.string().optional(),
  projectId: z.string().optional(),
  user: z.string().optional(),
  userId: z.string().optional(),
  ha: z.boolean(),
  /** What its UEFI variables start from, as a qcow2 file. Without it they start blank. */
  variables: blobSchema.optional(),
  tpmState: tpmStateSchema.optional(),
  /** Only an agent that offers hardware gets these two. Without them it builds what 0.1.0 did. */
  hardware: hardwareSchema.optional(),
  identity: identitySchema.optional(),
  /** The same as the root disk's. */
  image: blobSchema.nullable(),
  /** The root disk, then any others. */
  disks: z.array(diskSchema),
  /** What each CD drive holds. It is left out if there is no drive. */
  cdroms: z.array(mediumSchema.nullable()).readonly().optional(),
  nics: z.array(nicSchema),
  /** They belong to the first `user` NIC. A `hostPort` of null asks for any free port. */
  forwards: z.array(forwardSchema.extend({ hostPort: z.int().nullable() })).readonly(),
  sshKeys: z.array(z.string()),
  userData: z.string().optional(),
  /** It is never polled. */
  manual: z.boolean(),
  /** It carries on from saved memory instead of booting. */
  resume: memoryFileSchema.optional(),
  /** It is a migration's target. `key` encrypts the transfer. With `copyDisks`, its disks are made empty and filled. */
  incoming: z
    .object({
      key: migrationKeySchema,
      copyDisks: z.boolean(),
      /** The disks have layers below their tops, which are fetched from here before QEMU starts. */
      source: sourceSchema.optional(),
      /** The saved memory of its snapshots, which is fetched too. */
      files: z.array(z.object({ from: memoryFileSchema, to: memoryFileSchema })).optional(),
      /** The source is known to listen elsewhere, so every forward has to open before the guest comes. */
      portsAreFree: z.boolean().optional(),
    })
    .optional(),
}) satisfies z.ZodType<RunFields>;

export type RunSpec = z.infer<typeof runSpecSchema>;
export type DiskSpec = z.infer<typeof diskSchema>;
export type MediumSpec = z.infer<typeof mediumSchema>;
export type NicSpec = z.infer<typeof nicSchema>;
export type MemoryFile = z.infer<typeof memoryFileSchema>;
