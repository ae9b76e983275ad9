// A worker may stand still at any point, lose its lock, and wake after a prune has removed its packs. An index file that
// it wrote then would make later backups count on data that is gone.
//
// In a folder that cannot happen: the lock is confirmed once the file is a draft, and a prune first removes the drafts.
// S3 has no drafts, so there the file is taken back as soon as the worker sees what it has done.
import { logFailure, type Logger } from '#libs/runtime';
import type { Backend } from './backends';
import { packPath } from './format/names';
import type { Pack } from './format/pack';
import type { Lock } from './lock';

/** `backend` must not heed the job's signal, which the loss of the lock gives. */
export type Guard = Readonly<{ lock: Lock; backend: Backend; logger: Logger }>;

async function lacksAny(backend: Backend, packs: readonly Pack[]): Promise<boolean> {
  for (const { id } of packs) if (!(await backend.loadPart(packPath(id), 0, Buffer.alloc(1)))) return true;
  return false;
}

/** A file whose packs are all there stays, since another backup may already count on it. */
export async function confirmIndex(
  { lock, backend, logger }: Guard,
  files: ReadonlyMap<string, readonly Pack[]>,
): Promise<void> {
  await lock.confirm().catch(async (error: unknown) => {
    const takeBack = async (): Promise<void> => {
      for (const [file, packs] of files) if (await lacksAny(backend, packs)) await backend.remove(`index/${file}`);
    };
    await takeBack().catch(logFailure(logger, 'cannot take back an index file'));
    throw error;
  });
}

export async function confirmSnapshot({ lock, backend, logger }: Guard, snapshot: string): Promise<void> {
  await lock.confirm().catch(async (error: unknown) => {
    await backend.remove(`snapshots/${snapshot}`).catch(logFailure(logger, 'cannot take back a snapshot'));
    throw error;
  });
}
