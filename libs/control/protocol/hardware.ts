import { z } from 'zod';
import {
  DISK_PORT_PATTERN,
  ENLIGHTENMENTS,
  MAX_NICS,
  MAX_SUBNETS,
  MEMORY_SLOTS,
  MODEL_PATTERN,
  UUID_PATTERN,
} from '#libs/domain';
import { idSchema, macSchema } from './fields';

export const modelSchema = z.string().regex(MODEL_PATTERN);

const addressSchema = z.string().regex(/^0[01]:(0[1-9a-f]|1[0-9a-e])\.0$/);

const devicesSchema = z
  .record(z.string().regex(/^[\w:-]{1,64}$/), addressSchema.or(z.string().regex(DISK_PORT_PATTERN)))
  .refine((devices) => {
    const addresses = Object.values(devices);
    return new Set(addresses).size === addresses.length;
  }, 'two devices have one address');

const below = (limit: number): z.ZodInt => z.int().nonnegative().lt(limit);

const nicPlacesSchema = z
  .array(z.object({ mac: macSchema, number: below(MAX_NICS), subnet: below(MAX_SUBNETS).nullable() }))
  .max(MAX_NICS)
  .readonly();

const growthSchema = z.object({
  maxCores: z.int32().positive(),
  maxMemoryMiB: z.int32().positive(),
  addedCores: z.int32().nonnegative(),
  dimmsMiB: z.array(z.int32().positive()).max(MEMORY_SLOTS).readonly(),
});

/** Version 2. A run without it is of version 1. */
export const hardwareSchema = z.object({
  version: z.literal(2),
  machine: modelSchema,
  cpu: modelSchema,
  display: z.literal('vga'),
  devices: devicesSchema,
  nics: nicPlacesSchema.optional(),
  growth: growthSchema.optional(),
  hyperv: z.array(z.enum(ENLIGHTENMENTS)).readonly().optional(),
  clockZone: z.string().max(64).optional(),
});

export const identitySchema = z.object({ uuid: z.string().regex(UUID_PATTERN), cloudInitId: idSchema });

/** The machine that the disks of an export or a backup belong to. */
export const originSchema = z.strictObject({
  identity: identitySchema,
  hardware: z
    .discriminatedUnion('version', [
      z.object({ version: z.literal(1), disks: z.int().positive().optional(), nics: nicPlacesSchema.optional() }),
      hardwareSchema,
    ])
    .nullable(),
});
