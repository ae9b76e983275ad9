// QEMU locks the files that it writes to, and on shared storage other hosts see that. A dead host's lock lasts until its
// NFS lease ends. It is never bypassed: its end is also what makes the server refuse the writes that the host had queued.
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensureHelper } from '#libs/jail';
import { Failure, lastWords, unlessAborted } from '#libs/runtime';

export class DiskInUse extends Failure {}

type CephDisk = Readonly<{ clients(): Promise<string[]> }>;

const CLIENTS_POLL_MS = 1000;

export const diskInUse = (): DiskInUse =>
  new DiskInUse('Its disk is in use by another process, which holds the lock on it.');

/** Whether QEMU or qemu-img says here that another process has the lock. */
export const tellsOfLock = (words: string): boolean =>
  /Failed to get .* lock|Failed to lock byte \d+(: Resource temporarily unavailable)?$|Is another process using/m.test(
    words,
  );

/** Resolves once none of the files is locked. It calls `onLocked`, once, if it has to wait. */
export async function awaitUnlocked(
  paths: readonly string[],
  signal: AbortSignal,
  onLocked: () => void,
): Promise<void> {
  const program = await ensureHelper('lock-wait');
  signal.throwIfAborted();
  const waiting = new Promise<void>((resolve, reject) => {
    const child = execFile(program, paths, { env: {}, signal, killSignal: 'SIGKILL' }, (error, _, stderr) => {
      if (error) reject(new Failure(lastWords(stderr) || 'The wait for the lock on its disk was cut short.'));
      else resolve();
    });
    child.stdout?.once('data', onLocked);
  });
  await unlessAborted(signal, waiting);
}

/** Whether any of them is locked just now. */
export async function isLocked(paths: readonly string[]): Promise<boolean> {
  if (paths.length === 0) return false;
  const found = new AbortController();
  await awaitUnlocked(paths, found.signal, () => found.abort()).catch((error: unknown) => {
    if (!found.signal.aborted) throw error;
  });
  return found.signal.aborted;
}

/** Ceph would let a second QEMU take turns with the first, so this stands in for the lock. */
export async function requireNoClients(disk: CephDisk): Promise<void> {
  if ((await disk.clients()).length > 0)
    throw new DiskInUse('Its disk is in use by another process, which has it open in Ceph.');
}

/** A client that has died is gone after 30 s. It calls `onLocked` whenever it has to wait. */
export async function awaitNoClients(disk: CephDisk, signal: AbortSignal, onLocked?: () => void): Promise<void> {
  while ((await disk.clients()).length > 0) {
    onLocked?.();
    await sleep(CLIENTS_POLL_MS, undefined, { signal });
  }
}
