import { constants, existsSync } from 'node:fs';
import { access, realpath, stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { abandonShared, prepareShared, surveyMount } from '#apps/node-agent';
import { codeOf, messageOf } from '#libs/runtime';
import { fencingDirIn, type MountVerdict, storageIdOf, tryFolder } from '#libs/slot';

export type FolderFacts = Readonly<{ path: string; fault: string | null; freeMiB: number }>;

/** `storage` is the id that it holds. Its folder of slots may be `closed` to this user, or `open` to all. */
export type SharedFacts = FolderFacts &
  Readonly<{ storage: string | null; fencing: 'closed' | 'open' | null; mount?: MountVerdict }>;

/** Storage that hangs gives no error. */
const TIMEOUT_MS = 10_000;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'it is not there',
  ENOTDIR: 'it is not a folder',
  EACCES: 'this user may not write to it',
  EROFS: 'its file system is read-only',
  ENOSPC: 'its disk is full',
  EINVAL: 'its file system has no direct I/O',
};

const causeOf = (error: unknown): string => CAUSES[codeOf(error) ?? ''] ?? messageOf(error);

const nearestThere = (path: string): string => (existsSync(path) ? path : nearestThere(dirname(path)));

async function freeMiBIn(path: string): Promise<number> {
  // The dot makes a file fail.
  await access(`${path}/.`, constants.W_OK | constants.X_OK);
  const { bavail, bsize } = await statfs(path);
  return Math.floor((bavail * bsize) / 2 ** 20);
}

/** One that is not there yet is judged by where it would be made. */
export const surveyFolder = (path: string): Promise<FolderFacts> =>
  freeMiBIn(nearestThere(path)).then(
    (freeMiB) => ({ path, fault: null, freeMiB }),
    (error: unknown) => ({ path, fault: causeOf(error), freeMiB: 0 }),
  );

async function fencingIn(sharedDir: string): Promise<SharedFacts['fencing']> {
  const folder = fencingDirIn(sharedDir);
  if (!existsSync(folder)) return null;
  if (await isOpenToAll(folder, constants.S_IWOTH)) return 'open';
  return freeMiBIn(folder).then(
    () => null,
    () => 'closed',
  );
}

export async function surveyShared(path: string): Promise<SharedFacts> {
  const unusable = (fault: string): SharedFacts => ({ path, fault, freeMiB: 0, storage: null, fencing: null });
  const survey = async (): Promise<SharedFacts> => {
    // Another process takes this look. A call of our own on a mount that hangs would keep this one from exiting.
    const mount = await surveyMount(path);
    const freeMiB = await freeMiBIn(path);
    await tryFolder(path);
    const fencing = await fencingIn(path);
    const storage = fencing === 'closed' ? undefined : await storageIdOf(path);
    return { path, fault: null, freeMiB, storage: storage ?? null, fencing, mount };
  };
  await prepareShared(path);
  const silence = sleep(TIMEOUT_MS, undefined, { ref: false });
  const facts = await Promise.race([survey().catch((error: unknown) => unusable(causeOf(error))), silence]);
  if (!facts) abandonShared();
  return facts ?? unusable('it does not answer');
}

/** Whether any user of this machine has that right to it. To share it with a group is taken to be meant. */
async function isOpenToAll(file: string, right: number): Promise<boolean> {
  const allows = async (path: string, bit: number): Promise<boolean> =>
    ((await stat(path)).mode & bit) !== 0 && (path === '/' || allows(dirname(path), constants.S_IXOTH));
  return realpath(file)
    .then((path) => allows(path, right))
    .catch(() => false);
}

export const isExposed = (file: string): Promise<boolean> => isOpenToAll(file, constants.S_IROTH);
