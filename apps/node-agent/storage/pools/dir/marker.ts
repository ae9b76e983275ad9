// Tells a pool's storage from the empty folder that it is mounted on. Each check gives what is wrong, in words that follow
// the folder's name.
import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { idSchema } from '#libs/control';
import { codeOf, orIfAbsent } from '#libs/runtime';
import { storageIdOf } from '#libs/slot';
import { files } from '../../../system/files';
import { makeOnce } from '../../temp-files';

export const MARKER = 'drover-pool-id';

/** An id that cannot be read says nothing: a host that takes no `ha` guests may have no right to it. */
export async function sharedFolderFault(dir: string, expected: string | undefined): Promise<string | undefined> {
  if (expected === undefined) return undefined;
  const found = await storageIdOf(dir, files.readDirect).catch(() => expected);
  if (found === expected) return undefined;
  return found === undefined
    ? "is not mounted, or is not the cluster's (it has no fencing/storage-id)"
    : `is another cluster's (its fencing/storage-id does not hold ${expected})`;
}

/** A folder of which nothing is `expected` yet gets a marker, and `remember` hears what that holds. */
export async function markerFault(
  dir: string,
  expected: string | undefined,
  remember: (id: string) => Promise<void>,
): Promise<string | undefined> {
  if (!isAbsolute(dir)) return 'is not an absolute path';
  try {
    await files.refresh(dir);
    await files.access(dir, constants.W_OK | constants.X_OK);
  } catch (error) {
    return codeOf(error) === 'ENOENT' ? 'does not exist' : `cannot be written to (${codeOf(error) ?? 'no answer'})`;
  }
  const path = join(dir, MARKER);
  if (expected === undefined) await makeOnce(path, (temp) => files.writeDurably(temp, `${randomUUID()}\n`));
  const found = (await orIfAbsent(undefined, files.readData(path, 0, 128)))?.toString().trim();
  if (found === undefined) return `is not mounted (it has no ${MARKER})`;
  if (expected !== undefined)
    return found === expected ? undefined : `is other storage (its ${MARKER} does not hold ${expected})`;
  if (!idSchema.safeParse(found).success) return `has a damaged ${MARKER}`;
  await remember(found);
  return undefined;
}
