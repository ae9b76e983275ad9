// The two steps of an import on its host: it takes in files and says what they hold, and then it fills the disks.
import { z } from 'zod';
import {
  FIRMWARES,
  makeStorable,
  MAX_DISK_MIB,
  MAX_FOUND_PARTS,
  MAX_IMPORT_FILES,
  MAX_IMPORT_NOTES,
  MAX_NOTE_LENGTH,
  SOURCE_KINDS,
  UUID_PATTERN,
} from '#libs/domain';
import { DISK_BUSES, NIC_MODELS, SYSTEMS } from '#libs/instance-fields';
import { diskIdSchema, idSchema, macSchema, storageSchema } from './fields';

const bytes = z.int().nonnegative();

/** These come from a stranger's file, and end up in the log. */
const words = (maxLength: number): z.ZodType<string, string> =>
  z.string().transform((text) => makeStorable(text.slice(0, maxLength)));

export const importOrderSchema = z.object({
  /** Where the files are kept. A purge of this id deletes them. */
  staging: z.object({ id: diskIdSchema, storage: storageSchema }),
  files: z.array(z.object({ name: z.string(), sizeBytes: bytes, sha256: z.string().optional() })).readonly(),
  /** The most that they may unpack to. */
  maxMiB: bytes,
  format: z.literal('raw').optional(),
});

export type ImportOrder = z.infer<typeof importOrderSchema>;

const nicSchema = z.object({
  mac: macSchema.optional(),
  network: words(128).optional(),
  vlan: z.int().min(0).max(4095).optional(),
});

export const foundMachineSchema = z.object({
  kind: z.enum(SOURCE_KINDS),
  name: words(255).optional(),
  uuid: z.string().regex(UUID_PATTERN).optional(),
  cores: z.int().positive().optional(),
  memoryMiB: z.int().positive().optional(),
  os: z.enum(SYSTEMS).optional(),
  firmware: z.enum(FIRMWARES).optional(),
  secureBoot: z.boolean().optional(),
  tpm: z.boolean().optional(),
  diskBus: z.enum(DISK_BUSES).optional(),
  nicModel: z.enum(NIC_MODELS).optional(),
  nics: z.array(nicSchema).max(MAX_FOUND_PARTS).readonly(),
  disks: z
    .array(z.object({ label: words(255), sizeMiB: z.int().positive().max(MAX_DISK_MIB) }))
    .min(1)
    .max(MAX_FOUND_PARTS)
    .readonly(),
  notes: z
    .array(words(MAX_NOTE_LENGTH))
    .readonly()
    .transform((notes): readonly string[] => notes.slice(0, MAX_IMPORT_NOTES)),
});

/** A file on the host's own machine. `proof` shows that the client means this very file, and can read it. */
const linkSchema = z.object({ path: z.string(), proof: z.string() });

export type FileLink = z.infer<typeof linkSchema>;

/** Each answers with `receivedSchema`. */
export const importPurposeSchemas = [
  /** The stream holds the file `file` from `offset` on, as it is or else in frames. */
  z.object({ purpose: z.literal('import-file'), job: idSchema, file: z.int(), offset: bytes, framed: z.boolean() }),
  /** With `links`, one for each file, the host first takes the files from where they lie, if it can take them all. */
  z.object({ purpose: z.literal('import-state'), job: idSchema, links: z.array(linkSchema).optional() }),
] as const;

/** How much of each file the host has on its storage. */
export const receivedSchema = z.object({ receivedBytes: z.array(bytes).max(MAX_IMPORT_FILES) });
