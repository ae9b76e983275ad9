// The agent's way to any file that may lie on shared storage.
//
// A call on a mount that hangs never returns. Four of them would take all of Node's threads, after which no file could
// be touched on any disk, and a single one would keep the agent from exiting. So another process makes the calls below
// a shared folder, one for each. They wait for as long as the mount hangs, and hold up nothing else.
import { constants } from 'node:fs';
import { resolve } from 'node:path';
import { Failure, waitAtMost } from '#libs/runtime';
import { FILE_CALLS, type FileCalls, perform } from './calls';
import { FileWorker } from './worker';

const TIMEOUT_MS = 5000;

/** Threads belong to the process, and so does this, however many hosts it runs. */
const workers = new Map<string, FileWorker>();

/** That of the innermost folder, which may be a mount of its own. */
function workerOf(path: string): FileWorker | undefined {
  const folders = [...workers.keys()].filter((folder) => `${path}/`.startsWith(`${folder}/`));
  return workers.get(folders.sort((a, b) => b.length - a.length)[0] ?? '');
}

export const isOnSharedStorage = (path: string): boolean => workerOf(resolve(path)) !== undefined;

export function declareShared(folder: string): void {
  if (workers.get(resolve(folder))?.isAbandoned !== false) workers.set(resolve(folder), new FileWorker());
}

/** Calls below this folder, or else below any, fail until it is declared again, those that hang included. */
export function abandonShared(folder?: string): void {
  for (const [path, worker] of workers) {
    if (folder === undefined || resolve(folder) === path)
      worker.abandon('the agent is stopping, and its shared folder does not answer');
  }
}

const route =
  (name: keyof FileCalls) =>
  (path: string, ...rest: unknown[]): Promise<unknown> => {
    const request = { name, args: [resolve(path), ...rest] };
    // The source of a copy may hang too.
    const source = name === 'copyFrom' || name === 'copyRanges' ? workerOf(resolve(String(rest[0]))) : undefined;
    const worker = workerOf(resolve(path)) ?? source;
    return worker ? worker.call(request) : perform(request);
  };

export const files = Object.fromEntries(
  (Object.keys(FILE_CALLS) as (keyof FileCalls)[]).map((name) => [name, route(name)]),
) as FileCalls;

/** Resolves once its calls can be made. On a busy machine that takes seconds, which say nothing about the storage. */
export function prepareShared(folder: string): Promise<void> {
  declareShared(folder);
  return files.ping(folder);
}

/**
 * It is not made here: a folder that is missing is most likely a mount that is. One that hangs does not keep the agent
 * from its other guests, and is reported once it runs.
 */
export async function requireSharedFolder(folder: string): Promise<void> {
  await prepareShared(folder);
  await waitAtMost(TIMEOUT_MS, files.access(folder, constants.W_OK | constants.X_OK)).catch(() => {
    throw new Failure(`The shared folder ${folder} is not there, or this user may not write to it.`);
  });
}
