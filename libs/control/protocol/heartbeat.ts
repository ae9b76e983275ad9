import { z } from 'zod';
import { type HostProfile, makeStorable, RUN_STATES, STORAGES } from '#libs/domain';
import { digestSchema, diskIdSchema, forwardSchema, idSchema, seenSchema } from './fields';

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

const size = z.int32().positive();
const names = z.array(words(128)).max(256);

const guestSchema = z.object({
  name: words(128).optional(),
  cores: size.optional(),
  memoryMiB: size.optional(),
  driver: words(128).optional(),
  imageDigest: digestSchema.nullish(),
  storage: z.enum(STORAGES).optional(),
});

const runSchema = z.object({
  run: idSchema,
  instance: idSchema,
  state: z.enum(RUN_STATES),
  reason: optional(words(500)),
  booted: optional(z.boolean()),
  addresses: optional(names),
  forwards: optional(z.array(forwardSchema.extend({ hostAddress: words(128) })).max(32)),
  guest: optional(guestSchema),
});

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
  bridges: optional(names),
  features: optional(names),
  runs: z.array(runSchema),
  purged: optional(z.array(diskIdSchema)),
});

/** As an agent sends it, and as the monitor reads it. */
export type OutgoingHeartbeat = z.input<typeof heartbeatSchema>;
export type Heartbeat = z.output<typeof heartbeatSchema>;

export const profileOf = (heartbeat: Heartbeat): HostProfile => ({
  protocol: heartbeat.protocol,
  version: heartbeat.version,
  cores: heartbeat.cores,
  memoryMiB: heartbeat.memoryMiB,
  coreRatio: heartbeat.coreRatio ?? 1,
  arch: heartbeat.arch ?? 'amd64',
  drivers: heartbeat.drivers,
  features: heartbeat.features ?? [],
  bridges: heartbeat.bridges ?? [],
  accelerator: heartbeat.accelerator ?? null,
});
