// Questions to a host that are answered at once and change nothing in the log.
import { z } from 'zod';
import { backupAnswerSchemas, backupCallSchemas } from './backups';
import { diskIdSchema, idSchema, storageSchema } from './fields';
import { diskRefSchema, foundDiskSchema } from './pools';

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
  z.object({
    call: z.literal('console-read'),
    run: idSchema,
    cursor: z.string().nullable(),
    waitMs: z.int().max(30_000),
  }),
  z.object({ call: z.literal('console-write'), run: idSchema, input: z.string(), viewer: z.string().optional() }),
  z.object({
    call: z.literal('monitor'),
    run: idSchema,
    execute: z.string(),
    arguments: z.record(z.string(), z.unknown()),
  }),
  ...backupCallSchemas,
]);

export type Call = z.infer<typeof callSchema>;

/** Input and output are in base64, which keeps every byte and has a known size. A probe is answered with a heartbeat. */
export const answerSchemas = {
  exec: z.object({ exitCode: z.int(), stdout: z.string(), stderr: z.string(), truncated: z.boolean() }),
  consoleLog: z.object({ output: z.string() }),
  listDisks: z.object({ disks: z.array(diskRefSchema), hasMore: z.boolean() }),
  describeDisks: z.object({ disks: z.array(foundDiskSchema) }),
  consoleRead: z.object({ output: z.string(), cursor: z.string() }),
  consoleWrite: z.object({}),
  monitor: z.object({ return: z.unknown() }),
  ...backupAnswerSchemas,
  error: z.object({ error: z.string() }),
};
