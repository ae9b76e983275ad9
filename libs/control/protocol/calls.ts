// Questions to a host that are answered at once and change nothing in the log.
import { z } from 'zod';
import { diskIdSchema, idSchema } from './fields';

export const callSchema = z.discriminatedUnion('call', [
  z.object({ call: z.literal('probe') }),
  z.object({
    call: z.literal('exec'),
    run: idSchema,
    command: z.array(z.string()).min(1),
    timeoutMs: z.int().positive(),
  }),
  z.object({ call: z.literal('console-log'), disk: diskIdSchema }),
]);

export type Call = z.infer<typeof callSchema>;

/** Output is in base64, which keeps every byte and has a known size. A probe is answered with a heartbeat. */
export const answerSchemas = {
  exec: z.object({ exitCode: z.int(), stdout: z.string(), stderr: z.string(), truncated: z.boolean() }),
  consoleLog: z.object({ output: z.string() }),
  error: z.object({ error: z.string() }),
};
