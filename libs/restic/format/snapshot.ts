import { z } from 'zod';
import type { Repository } from '../repository';
import { idSchema } from './names';

export type Snapshot = Readonly<{
  id: string;
  /** The snapshot that this one was first copied or changed from. */
  original: string | null;
  tree: string;
  timeMs: number;
  tags: readonly string[];
}>;

export const timeSchema = z.string().transform(Date.parse).pipe(z.number());

const snapshotSchema = z.object({
  time: timeSchema,
  tree: idSchema,
  tags: z.array(z.string()).nullish(),
  original: idSchema.nullish(),
});

export async function readSnapshot(repository: Repository, id: string): Promise<Snapshot | undefined> {
  const found = await repository.read('snapshots', id, snapshotSchema);
  return (
    found && { id, original: found.original ?? null, tree: found.tree, timeMs: found.time, tags: found.tags ?? [] }
  );
}

export function writeSnapshot(
  repository: Repository,
  { tree, timeMs, hostname, tags }: Pick<Snapshot, 'tree' | 'timeMs' | 'tags'> & Readonly<{ hostname: string }>,
): Promise<string> {
  const time = new Date(timeMs).toISOString();
  return repository.write('snapshots', { time, tree, paths: ['/'], hostname, username: 'drover', tags });
}
