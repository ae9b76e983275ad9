import { z } from 'zod';
import type { Care } from '#libs/domain';
import { idSchema } from './fields';

const port = z.int().min(1).max(65_535);
const command = z.array(z.string()).min(1);
const ms = z.int().positive();

const checkSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('tcp'), port }),
  z.object({ kind: z.literal('http'), port, path: z.string() }),
  z.object({ kind: z.literal('exec'), command }),
]);

/** Many runs share one, so orders have each once. */
export const careSchema: z.ZodType<Care> = z.object({
  id: idSchema,
  checks: z.array(checkSchema),
  intervalMs: ms,
  timeoutMs: ms,
  startMs: ms,
  graceMs: ms,
  drains: z.array(z.object({ command, timeoutMs: ms })),
});
