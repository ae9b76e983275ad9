import { constants } from 'node:fs';
import { Failure } from '#libs/runtime';
import { declareShared, files } from '.';
import { waitAtMost } from '../waiting';

const TIMEOUT_MS = 5000;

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
