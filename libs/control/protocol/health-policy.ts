import { z } from 'zod';
import type { HealthPolicy } from '#libs/domain';
import { idSchema, portSchema } from './fields';

const command = z.array(z.string()).min(1);
const ms = z.int().positive();

const checkSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('tcp'), port: portSchema }),
  z.object({ kind: z.literal('http'), port: portSchema, path: z.string() }),
  z.object({ kind: z.literal('exec'), command }),
]);

/** Many runs share one, so orders have each once. */
export const healthPolicySchema: z.ZodType<HealthPolicy> = z.object({
  id: idSchema,
  checks: z.array(checkSchema),
  intervalMs: ms,
  timeoutMs: ms,
  startMs: ms,
  graceMs: ms,
  drains: z.array(z.object({ command, timeoutMs: ms })),
});
