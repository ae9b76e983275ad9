// Questions to a host that are answered at once and change nothing in the log.
import { z } from 'zod';
import { backupAnswerSchemas, backupCallSchemas } from './backups';
import { diskIdSchema, idSchema, storageSchema } from './fields';
import { diskRefSchema, foundDiskSchema } from './pools';
import { openStreamAnswerSchema, openStreamCallSchema } from './streams';

export const callSchema = z.discriminatedUnion('call', [
  z.object({ call: z.literal('probe') }),
  z.object({
    call: z.literal('exec'),
    run: idSchema,
    command: z.array(z.string()).min(1),
    timeoutMs: z.int().positive(),
  }),
  z.object({ call: z.literal('console-log'), disk: diskIdSchema }),
  /** The disks in a pool, in order of id, 2,000 at a time. */
  z.object({ call: z.literal('list-disks'), storage: storageSchema, after: diskIdSchema.optional() }),
  z.object({ call: z.literal('describe-disks'), disks: z.array(diskRefSchema).max(100) }),
  openStreamCallSchema,
  z.object({
    call: z.literal('monitor'),
    run: idSchema,
    execute: z.string(),
    arguments: z.record(z.string(), z.unknown()),
  }),
  ...backupCallSchemas,
]);

export type Call = z.infer<typeof callSchema>;

/** The error of an agent that is older than the call. */
export const UNKNOWN_CALL = "the host's agent does not know this call";

/** Input and output are in base64, which keeps every byte and has a known size. A probe is answered with a heartbeat. */
export const answerSchemas = {
  exec: z.object({ exitCode: z.int(), stdout: z.string(), stderr: z.string(), truncated: z.boolean() }),
  consoleLog: z.object({ output: z.string() }),
  listDisks: z.object({ disks: z.array(diskRefSchema), hasMore: z.boolean() }),
  describeDisks: z.object({ disks: z.array(foundDiskSchema) }),
  openStream: openStreamAnswerSchema,
  monitor: z.object({ return: z.unknown() }),
  ...backupAnswerSchemas,
  error: z.object({ error: z.string() }),
};
