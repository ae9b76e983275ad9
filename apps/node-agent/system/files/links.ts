// Takes a file from where it lies, with no copy. A second name, unlike a path, cannot be made to lead elsewhere later.
import { constants } from 'node:fs';
import { link, open, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { proofOfFile } from '#libs/runtime';

const { O_NOFOLLOW, O_NONBLOCK, O_RDONLY, S_IROTH } = constants;

export type Proven = Readonly<{ proof: string; sizeBytes: number }>;

/** Under root, the jail would make a private file readable by all. So that has to be copied. */
async function isUsable(path: string, { proof, sizeBytes }: Proven, device: number): Promise<boolean> {
  const file = await open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const found = await file.stat();
    const isOpen = process.geteuid?.() !== 0 || (found.mode & S_IROTH) !== 0;
    const isAlike = found.isFile() && found.dev === device && found.size === sizeBytes;
    return isOpen && isAlike && (await proofOfFile(file)) === proof;
  } finally {
    await file.close();
  }
}

/** Whether `source` is that file, and could be linked to `path`. */
export const canLink = async (path: string, source: string, proven: Proven): Promise<boolean> =>
  isUsable(source, proven, (await stat(dirname(path))).dev).catch(() => false);

/** Says whether `path` is now that file. */
export async function linkProven(path: string, source: string, proven: Proven): Promise<boolean> {
  await rm(path, { force: true });
  await link(source, path).catch(() => undefined);
  return canLink(path, path, proven);
}
