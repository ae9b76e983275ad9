import { z } from 'zod';
import { CRASHES, HEALTH_STATES, type HostProfile, makeStorable, RUN_STATES } from '#libs/domain';
import { MAX_CDROMS, RUN_FIELDS, type RunFields } from '#libs/instance-fields';
import {
  clientSchema,
  digestSchema,
  discSchema,
  diskIdSchema,
  ejectionSchema,
  endpointSchema,
  forwardSchema,
  idSchema,
  macSchema,
  seenSchema,
  storageSchema,
} from './fields';
import { foundMachineSchema } from './imports';
import { hardwareSchema, identitySchema, modelSchema } from './hardware';
import { hookReportSchema } from './hooks';
import { plainSchemasOf } from './plain-fields';
import { purgeSchema, snapshotSizeSchema } from './pools';
import { preferencesSchema } from './preferences';
import { diskSchema } from './spec';

/** A host's words end up in the log, so they are cut to size and made storable rather than refused. */
const words = (maxLength: number): z.ZodType<string, string> =>
  z.string().transform((text) => makeStorable(text.slice(0, maxLength)));

/** Agents in other languages often write null for what they leave out. */
const optional = <Out, In>(
  schema: z.ZodType<Out, In>,
): z.ZodOptional<z.ZodType<Out | undefined, In | null | undefined>> =>
  schema
    .nullish()
    .transform((value) => value ?? undefined)
    .optional();

/** Of one run. */
export const MAX_FORWARDS = 32;

const size = z.int32().positive();
const names = z.array(words(128)).max(256);
const models = z
  .tuple([modelSchema], modelSchema)
  .refine(({ length }) => length <= 1024)
  .readonly();

const guestSchema = z
  .object({
    name: words(128),
    ...plainSchemasOf(RUN_FIELDS, { text: words(128) }),
    imageDigest: digestSchema.nullable(),
    storage: storageSchema,
    stored: z
      .array(diskSchema.pick({ id: true, name: true, storage: true, namespace: true, formerly: true, volume: true }))
      .max(9),
    hardware: hardwareSchema,
    identity: identitySchema,
    ha: z.boolean(),
    project: words(128),
    projectId: idSchema,
    user: words(128),
    userId: idSchema,
    diskMiB: size,
    volume: idSchema,
    extraVolume: idSchema,
    incoming: z.boolean(),
    preferences: preferencesSchema,
    forwards: z
      .array(forwardSchema.extend({ hostPort: forwardSchema.shape.hostPort.nullable() }))
      .max(MAX_FORWARDS)
      .readonly(),
    sshKeys: z.array(words(16_384)),
    userData: words(1 << 20),
    disks: z
      .array(
        z.object({ name: z.string().regex(/^[A-Za-z0-9-]{1,20}$/), sizeMiB: size, digest: digestSchema.optional() }),
      )
      .max(8),
    cdroms: z.array(discSchema.nullable()).max(MAX_CDROMS).readonly(),
    nics: z.array(z.object({ network: words(64), mac: macSchema, address: z.ipv4().nullable() })).max(8),
  } satisfies Record<keyof RunFields, unknown> & z.ZodRawShape)
  .partial();

const transferSchema = z.object({
  attempt: idSchema,
  state: z.enum(['sending', 'sent', 'failed']),
  percent: optional(z.number().min(0).max(100)),
  reason: optional(words(500)),
});

const pollSchema = z.object({
  status: words(128),
  error: words(500).nullable(),
  lastGoodAt: z.number().min(0).max(8e15).nullable(),
});

const jobEndSchema = z.object({
  job: idSchema,
  error: words(500).nullable(),
  digests: z.array(digestSchema).max(16),
  freeze: optional(z.object({ failure: words(300).nullable() })),
  /** Every snapshot that its disks now have, summed over them. */
  snapshots: optional(z.array(snapshotSizeSchema).max(256).readonly()),
});

/** A machine that is not well described fails its job, and costs its host no heartbeat. */
const jobSchema = z.union([
  jobEndSchema.extend({ found: optional(foundMachineSchema) }),
  jobEndSchema.transform((job) => ({ ...job, error: 'its host has described no machine that an instance could be' })),
]);

/** Work whose length depends on data, for the run or job `id`. Any change of `doneBytes` puts off its deadline. */
const progressSchema = z.object({
  id: idSchema,
  doing: words(64),
  doneBytes: z.int().nonnegative(),
  totalBytes: z.int().nonnegative().nullable(),
});

export type Progress = Readonly<Omit<z.infer<typeof progressSchema>, 'id'>>;

const runSchema = z.object({
  run: idSchema,
  instance: idSchema,
  state: z.enum(RUN_STATES),
  reason: optional(words(500)),
  booted: optional(z.boolean()),
  awaitsLock: optional(z.boolean()),
  crash: optional(z.enum(CRASHES)),
  reboots: optional(z.object({ crash: z.enum(CRASHES), count: z.int().positive() })),
  addresses: optional(names),
  forwards: optional(z.array(forwardSchema.extend({ hostAddress: words(128) })).max(MAX_FORWARDS)),
  poll: optional(pollSchema),
  listening: optional(endpointSchema),
  received: optional(z.boolean()),
  /** The Ceph clients through which it has disks open. */
  clients: optional(z.array(clientSchema).max(64).readonly()),
  transfer: optional(transferSchema),
  /** The disks that were `behind`, and now hold all their data, durably. */
  filled: optional(z.array(diskIdSchema).max(16).readonly()),
  health: optional(z.object({ care: idSchema, state: z.enum(HEALTH_STATES), reason: words(300).nullable() })),
  /** The discs of its spec that the guest has ejected. */
  ejected: optional(z.array(ejectionSchema).max(MAX_CDROMS).readonly()),
  changed: optional(z.object({ attempt: idSchema, error: words(300).nullable(), cores: optional(size) })),
  drained: optional(z.object({ attempt: idSchema, error: words(300).nullable() })),
  hook: optional(hookReportSchema),
  guest: optional(guestSchema),
});

const poolSchema = z.object({
  name: storageSchema,
  totalMiB: z.int().nonnegative(),
  freeMiB: z.int().nonnegative(),
  fault: optional(words(300)),
  folderId: optional(idSchema),
});

export type PoolReport = z.infer<typeof poolSchema>;

export const heartbeatSchema = z.object({
  protocol: z.int(),
  version: words(64),
  boot: z.string().max(256),
  seq: z.int().nonnegative(),
  seen: optional(seenSchema),
  cores: size,
  memoryMiB: size,
  drivers: names,
  coreRatio: optional(z.number().positive().max(1024)),
  arch: optional(words(64)),
  accelerator: optional(words(64)),
  hardware: optional(z.object({ cpus: models, machines: models, processor: words(256), zone: optional(words(64)) })),
  bridges: optional(names),
  features: optional(names),
  /** Why it cannot use its slot, and so offers no `fencing`. It has the monitor see to that slot. */
  fencingFault: optional(words(300)),
  /** Why it cannot use its shared storage just now. */
  storageFault: optional(words(300)),
  /** Its machine is going down: it is to get no instances, and those that can are to move away. */
  shuttingDown: optional(z.boolean()),
  /** The lowest epoch that it may be given: no lower than one that it has held, and above the mark in its slot. */
  minEpoch: optional(z.int32().nonnegative()),
  forwardAddress: optional(z.ipv4()),
  /** The same for hosts whose forwards listen on one address of one machine. */
  portSpace: optional(words(128)),
  diskFreeMiB: optional(z.number().nonnegative()),
  sharedFreeMiB: optional(z.number().nonnegative()),
  /** Each pool that it has, with `local` and `shared`. One with a `fault` takes no new work. */
  pools: optional(z.array(poolSchema).max(256)),
  /** Where it hands out what its orders offer. It begins to listen with the earliest offer. */
  offersAt: optional(endpointSchema.pick({ address: true, port: true })),
  runs: z.array(runSchema),
  jobs: optional(z.array(jobSchema)),
  progress: optional(z.array(progressSchema)),
  purged: optional(z.array(purgeSchema)),
});

/** As an agent sends it, and as the monitor reads it. */
export type OutgoingHeartbeat = z.input<typeof heartbeatSchema>;
export type Heartbeat = z.output<typeof heartbeatSchema>;

const wholeOrNull = (value: number | undefined): number | null => (value === undefined ? null : Math.floor(value));

export const profileOf = (heartbeat: Heartbeat): HostProfile => ({
  protocol: heartbeat.protocol,
  version: heartbeat.version,
  cores: heartbeat.cores,
  memoryMiB: heartbeat.memoryMiB,
  coreRatio: heartbeat.coreRatio ?? 1,
  arch: heartbeat.arch ?? 'amd64',
  drivers: heartbeat.drivers,
  features: heartbeat.features ?? [],
  fencingFault: heartbeat.fencingFault ?? null,
  ...(heartbeat.forwardAddress !== undefined && { forwardAddress: heartbeat.forwardAddress }),
  ...(heartbeat.portSpace !== undefined && { portSpace: heartbeat.portSpace }),
  ...(heartbeat.storageFault !== undefined && { storageFault: heartbeat.storageFault }),
  ...(heartbeat.shuttingDown && { shuttingDown: true }),
  bridges: heartbeat.bridges ?? [],
  accelerator: heartbeat.accelerator ?? null,
  ...(heartbeat.hardware && { hardware: heartbeat.hardware }),
  diskFreeMiB: wholeOrNull(heartbeat.diskFreeMiB),
  sharedFreeMiB: wholeOrNull(heartbeat.sharedFreeMiB),
  ...(heartbeat.pools && { pools: heartbeat.pools }),
  ...(heartbeat.offersAt && { offersAt: heartbeat.offersAt }),
});
