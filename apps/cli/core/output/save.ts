import { randomUUID } from 'node:crypto';
import { closeSync, createWriteStream, existsSync, openSync, rmSync } from 'node:fs';
import { link, lstat, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { codeOf, Failure, messageOf, syncPath } from '#libs/runtime';
import { argument, flag } from '../input/inputs';
import { parsePath } from '../input/values';
import { withCleanUp } from '../signals';

export const SAVE_INPUTS = {
  file: argument('<file>', 'The tar file to write, or - for stdout', parsePath),
  overwrite: flag('-f, --force', 'Replace the file if it exists'),
};

type Saved<T> = Readonly<{ sizeBytes: number; checked: T }>;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'its folder does not exist',
  EACCES: 'this user may not write there',
  EROFS: 'its file system is read-only',
  ENOSPC: 'its disk is full',
};

/**
 * Writes a file that only its owner may read, whole or not at all. `fetch` may be slow, so it is called only once the
 * file is known to be writable. The file gets its name only once `check` has passed it.
 */
export async function save<T>(
  path: string,
  overwrite: boolean,
  fetch: () => Promise<Readable>,
  check: (draft: string) => Promise<T>,
): Promise<Saved<T>> {
  const draft = join(dirname(path), `.drover-${randomUUID()}.part`);
  const write = async (): Promise<Saved<T>> => {
    await requireRoomFor(path, overwrite);
    // Made at once, so that a signal cannot come between the making and the removal.
    closeSync(openSync(draft, 'wx', 0o600));
    const source = await fetch();
    const file = createWriteStream(draft, { flags: 'r+' });
    await pipeline(source, file);
    await syncPath(draft);
    const checked = await check(draft);
    await publish(draft, path, overwrite);
    return { sizeBytes: file.bytesWritten, checked };
  };
  const discard = (): void => {
    if (existsSync(draft)) rmSync(draft);
  };
  return withCleanUp(write, discard).catch((error: unknown) => {
    const isOfFiles = typeof error === 'object' && error !== null && 'syscall' in error;
    throw isOfFiles ? unwritable(path, CAUSES[codeOf(error) ?? ''] ?? messageOf(error)) : error;
  });
}

async function requireRoomFor(path: string, overwrite: boolean): Promise<void> {
  const present = await lstat(path).catch(() => undefined);
  if (path.endsWith('/') || present?.isDirectory()) throw unwritable(path, 'it is a folder. Name a file in it');
  if (present && !present.isFile()) throw unwritable(path, 'it is not a plain file. Pass - to write to stdout');
  if (present && !overwrite) throw unwritable(path, 'it exists. Pass --force to replace it');
}

/** A link cannot replace a file that has appeared in the meantime, but not every file system has links. */
async function publish(draft: string, path: string, overwrite: boolean): Promise<void> {
  const move = (): Promise<void> => requireRoomFor(path, overwrite).then(() => rename(draft, path));
  await (overwrite ? move() : link(draft, path).catch(move));
  await syncPath(dirname(path));
}

const unwritable = (path: string, cause: string): Failure => new Failure(`Cannot write ${path}: ${cause}.`);

/** The bits of a guest's mode that a copy keeps. A guest must not open the user's files to others' writes. */
export const PULLED_MODE = 0o755;
