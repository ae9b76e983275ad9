// The agent's way to any file that may lie on shared storage.
//
// A call on a mount that hangs never returns. Four of them would take all of Node's threads, after which no file could
// be touched on any disk, and a single one would keep the agent from exiting. So another process makes the calls below
// a shared folder. They wait for as long as the mount hangs, and hold up nothing else.
import { constants } from 'node:fs';
import { resolve } from 'node:path';
import { Failure, waitAtMost } from '#libs/runtime';
import { FILE_CALLS, type FileCalls, perform } from './calls';
import { FileWorker } from './worker';

const TIMEOUT_MS = 5000;

/** Threads belong to the process, and so does this, however many hosts it runs. */
const sharedFolders = new Set<string>();
const worker = new FileWorker();

const isShared = (path: string): boolean => [...sharedFolders].some((folder) => `${path}/`.startsWith(`${folder}/`));

export function declareShared(folder: string): void {
  sharedFolders.add(resolve(folder));
}

/** For an agent that is stopping: calls on shared storage fail from now on, those that hang included. */
export const abandonShared = (): void => worker.abandon('the agent is stopping, and its shared folder does not answer');

const route =
  (name: keyof FileCalls) =>
  (path: string, ...rest: unknown[]): Promise<unknown> => {
    const request = { name, args: [resolve(path), ...rest] };
    return isShared(resolve(path)) ? worker.call(request) : perform(request);
  };

export const files = Object.fromEntries(
  (Object.keys(FILE_CALLS) as (keyof FileCalls)[]).map((name) => [name, route(name)]),
) as FileCalls;

/**
 * It is not made here: a folder that is missing is most likely a mount that is. One that hangs does not keep the agent
 * from its other guests, and is reported once it runs.
 */
export async function requireSharedFolder(folder: string): Promise<void> {
  declareShared(folder);
  await waitAtMost(TIMEOUT_MS, files.access(folder, constants.W_OK | constants.X_OK)).catch(() => {
    throw new Failure(`The shared folder ${folder} is not there, or this user may not write to it.`);
  });
}
