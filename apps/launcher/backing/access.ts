// A server's port and passwords: made up at its first start, and kept so that its clients can come back.
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { readJsonFile, writeJsonFile } from '#libs/runtime';

export const portSchema = z.int().min(1).max(65535);

/** These characters need no quoting in a URL or a configuration file. */
export const passwordSchema = z.string().regex(/^[\w-]+$/, 'expected letters, digits, "_" and "-" alone');

export const newPassword = (): string => randomBytes(24).toString('hex');

export async function keptOrNew<T>(file: string, schema: z.ZodType<T>, create: () => Promise<T>): Promise<T> {
  const kept = await readJsonFile(file, (value) => {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    throw new Error(result.error.issues.map(({ path, message }) => [...path, message].join(': ')).join('; '));
  });
  if (kept !== undefined) return kept;
  const created = await create();
  await writeJsonFile(file, created);
  return created;
}
