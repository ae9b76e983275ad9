import { randomUUID } from 'node:crypto';
import { open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { codeOf, Failure, messageOf } from './failure';

/** Holds what set-up builds. */
export function cacheFolder(): string {
  const base = process.env.XDG_CACHE_HOME ?? '';
  return join(isAbsolute(base) ? base : join(homedir(), '.cache'), 'drover');
}

/** Flushes a file, or a folder's entries, to disk. */
export async function syncPath(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}

/** Replaces a file, readable by its owner alone, so that a power cut leaves the old content or the new. */
export async function writeFileDurably(path: string, content: string | Uint8Array): Promise<void> {
  const draft = `${path}.${randomUUID()}.draft`;
  try {
    await writeFile(draft, content, { flag: 'wx', mode: 0o600, flush: true });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  await syncPath(dirname(path));
}

export const writeJsonFile = (path: string, value: unknown): Promise<void> =>
  writeFileDurably(path, `${JSON.stringify(value, null, 2)}\n`);

/** Gives `undefined` if there is no such file. A byte order mark, as some editors add, is skipped. */
export async function readJsonFile<T>(path: string, parse: (value: unknown) => T): Promise<T | undefined> {
  try {
    return parse(JSON.parse(new TextDecoder().decode(await readFile(path))));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    // A JSON syntax error quotes the file, which may hold secrets.
    const cause = error instanceof SyntaxError ? 'it is not valid JSON' : messageOf(error).replace(/\s+/g, ' ');
    throw new Failure(`Cannot read ${path}: ${cause}`);
  }
}

/** Only ENOENT means that a file is absent. A shared folder that cannot be reached must not look empty. */
export const orIfAbsent = <T, F>(fallback: F, work: Promise<T>): Promise<T | F> =>
  work.catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT') return fallback;
    throw error;
  });

/** A handler for the making of a file or a folder that another process may have made first. */
export function ignoreIfThere(error: unknown): void {
  if (codeOf(error) !== 'EEXIST') throw error;
}
