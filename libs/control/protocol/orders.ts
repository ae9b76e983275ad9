import { z } from 'zod';
import type { HostAccess } from '#libs/domain';
import { checkpointSchema } from './backups';
import { healthPolicySchema } from './health-policy';
import { blobSchema, clientSchema, endpointSchema, idSchema, migrationKeySchema, seenSchema } from './fields';
import { hookOrderSchema, portRangeSchema } from './hooks';
import { importOrderSchema } from './imports';
import { changeOrderSchema } from './live-change';
import { preferencesSchema } from './preferences';
import { poolOrderSchema, purgeSchema } from './pools';
import { diskSchema, memoryFileSchema, runSpecSchema, sourceSchema, tpmStateSchema } from './spec';

/** All that is wanted of a run just now. A transfer is tried once for each `attempt`, and undone when it leaves. */
const desiredStateSchema = z.object({
  want: z.enum(['running', 'paused', 'shutdown', 'suspended', 'gone']),
  /** With `suspended`: where its memory goes. */
  save: z.object({ attempt: idSchema, to: memoryFileSchema }).optional(),
  /** Migrate it there. Once all is sent it stays paused, until this leaves its orders or it is wanted `gone`. */
  send: z
    .object({
      attempt: idSchema,
      to: endpointSchema,
      key: migrationKeySchema,
      maxMiBPerSecond: z.number().positive(),
      /** The names of the disks that the target has a `copyOf`. Without it, all are copied if `to` has a `diskPort`. */
      disks: z.array(z.string()).readonly().optional(),
    })
    .optional(),
  /** Change it while it runs. Until its outcome is reported, it is ordered neither saved nor sent. */
  change: changeOrderSchema.optional(),
  /** It is a migration's target, and must not execute. The switch-over takes this away. */
  hold: z.boolean().optional(),
  /** Its Ceph clients that the log has. A guest writes through no other, so it waits until this names them all. */
  clients: z.array(clientSchema).readonly().optional(),
});

const runOrderSchema = desiredStateSchema.extend({
  run: idSchema,
  instance: idSchema,
  spec: runSpecSchema.optional(),
  /** To be kept, and told back for an adoption. Left out, they are as last told. */
  preferences: preferencesSchema.optional(),
  /** The id of an entry in `care`. */
  care: idSchema.optional(),
  /** Run the drains of its health policy, once for this attempt. */
  drain: idSchema.optional(),
  hook: hookOrderSchema.optional(),
  /** It has units. Anyone may reach these ports, and the `insiders` of that project any port. */
  gate: z.object({ ports: z.array(portRangeSchema), project: z.string() }).optional(),
});

/** Work on disks. It may be begun again after an agent's restart, so each kind is safe to repeat. */
const jobOrderSchema = z.object({
  job: idSchema,
  /** Whose disks they are. That of a volume by itself is the volume's id. */
  instance: idSchema,
  /**
   * - `snapshot`, `revert` and `delete-snapshot` act on the snapshot `tag`.
   * - `capture` flattens each disk and uploads it.
   * - `clone` makes each target from its disk, as of `tag` or else as of now, in the same pool and in constant time.
   * - `move` copies each disk to its target, with its snapshots and the files beside it. A guest that runs here goes on
   *   with the target. Once a target is in place the job can only succeed, even if it is cancelled.
   * - `attach`, `detach` and `grow` change a guest that runs here. `attach` makes a disk that does not exist.
   * - `backup` lets a backup-worker read the disks as of one instant, and `restore` makes them blank and lets it write.
   *   Both last until they are `finished` or cancelled.
   * - `import` has no disks at first, and is reported with what was `found` in its files. It is then ordered again, with
   *   the disks to fill from those.
   */
  kind: z.enum([
    ...(['snapshot', 'revert', 'delete-snapshot', 'capture', 'clone', 'move', 'attach', 'detach', 'grow'] as const),
    ...(['backup', 'restore', 'import'] as const),
  ]),
  tag: idSchema.nullable(),
  disks: z.array(diskSchema),
  /** One for each disk. A `revert` that has them keeps there what it overwrites. */
  targets: z.array(diskSchema).optional(),
  /** A `snapshot` saves the guest's memory there, as of the same instant. */
  memory: memoryFileSchema.optional(),
  /** Files of saved memory that a `move` or a `revert` copies. */
  files: z.array(z.object({ from: memoryFileSchema, to: memoryFileSchema })).optional(),
  /** A `move` reads its disks and files from this other host. */
  source: sourceSchema.optional(),
  /** The guest's devices once an `attach` or a `detach` is done. Hardware of version 1 has none. */
  devices: z.record(z.string(), z.string()).optional(),
  /** The guest has UEFI variables, which start from `image` or blank. A capture uploads them after the disks. */
  variables: z.object({ image: blobSchema.nullable() }).optional(),
  /** A capture that has this uploads it after the variables, if it is there. */
  tpmState: tpmStateSchema.optional(),
  /** For a `backup`: the checkpoints that backups count on, by the name of the disk. All others go as it begins and ends. */
  checkpoints: z.record(z.string(), z.array(checkpointSchema).readonly()).optional(),
  import: importOrderSchema.optional(),
  /** The worker has done its part. The host ends the export, and reports the job done. */
  finished: z.boolean().optional(),
  /** It has missed its deadline: undo what can be undone, and report it failed. */
  cancel: z.boolean(),
});

const hostAccessSchema = z.object({
  address: z.string().regex(/^[\da-f.:]{2,45}$/),
  prefix: z.int().min(0).max(128),
  port: z.int().positive().nullable(),
});

/** It lasts `ms` from just before the heartbeat `seq` of the agent `boot` was sent. */
export const grantSchema = z.object({ boot: z.string(), seq: z.int(), epoch: z.int(), ms: z.int().positive() });

/** What the host's slot must say that it is, and how long a read of it that finds no mark renews the lease for. */
export const slotTermsSchema = z.object({ storage: idSchema, host: idSchema, leaseMs: z.int().positive() });

export const ordersSchema = seenSchema.extend({
  protocol: z.int(),
  /** The agent whose heartbeats count. */
  boot: z.string().optional(),
  /** The `seq` of its newest whole heartbeat here, which a short one may stand for. */
  heard: z.int().optional(),
  heartbeatMs: z.int().positive(),
  /** The cluster's setting, for the guests that the host powers off by itself. */
  stopGraceMs: z.int().nonnegative().optional(),
  /**
   * The log has the host as shutting down. While `moving`, guests are leaving it or are about to. While `preparing`,
   * another host is getting ready for one of them, which may mean fetching an image, and this host sees no progress.
   */
  shutdown: z.object({ moving: z.boolean(), preparing: z.boolean().optional() }).optional(),
  lease: grantSchema.optional(),
  slot: slotTermsSchema.optional(),
  runs: z.array(runOrderSchema),
  care: z.array(healthPolicySchema).optional(),
  insiders: z.array(z.object({ project: z.string(), addresses: z.array(z.ipv4()) })).optional(),
  /** The `user` networks whose guests may reach something of their host. */
  networks: z.array(z.object({ name: z.string(), allowHost: z.array(hostAccessSchema) })).optional(),
  jobs: z.array(jobOrderSchema).optional(),
  /** What other hosts may fetch from this one, each with its key. */
  offers: z
    .array(z.object({ key: migrationKeySchema, disks: z.array(diskSchema), files: z.array(memoryFileSchema) }))
    .optional(),
  pools: z.array(poolOrderSchema).optional(),
  purge: z.array(purgeSchema).optional(),
});

export type Grant = z.infer<typeof grantSchema>;
export type SlotTerms = z.infer<typeof slotTermsSchema>;

/** What may reach a guest that has units: `ports` from anywhere, and any port from `trustedAddresses`. */
export type Exposure = Readonly<{ ports: z.infer<typeof portRangeSchema>[]; trustedAddresses: string[] }>;

export type DesiredState = z.infer<typeof desiredStateSchema> &
  Readonly<{ exposure?: Exposure; allowHost?: readonly HostAccess[] }>;
export type RunOrder = z.infer<typeof runOrderSchema>;
export type JobOrder = z.infer<typeof jobOrderSchema>;
export type Orders = z.infer<typeof ordersSchema>;
export type Offer = NonNullable<Orders['offers']>[number];
