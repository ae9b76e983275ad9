// One process at a time may use a folder. The lock is flock(2) on a file in it, so it belongs to the file and not to a
// spelling of its path or to a network namespace. Node has no flock, so flock(1) takes it on a descriptor that we lend:
// the lock stays with that descriptor, which closes when we die and on every exec.
//
// The file is never removed, since two processes could then lock two files of the same name.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { close, closeSync, constants, ftruncateSync, openSync, writeSync } from 'node:fs';
import { access, mkdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { codeOf, Failure, messageOf } from './failure';
import { lastWords, requireProgram } from './programs';

export type FolderClaim = Readonly<{ release(): Promise<void> }>;

const HELD_STATUS = 75;
const CLAIM_ATTEMPTS = 20;
const CLAIM_PAUSE_MS = 50;

const lockFileOf = (dir: string): string => join(dir, 'lock');

/**
 * Makes the folder if need be, and keeps others out of it until `release` or the death of this process. It waits this
 * long for one who holds it.
 */
export async function claimFolder(dir: string, waitMs = 0): Promise<FolderClaim> {
  const fd = await openLockFile(dir);
  try {
    if (waitMs === 0 || !(await tryLock(fd, waitMs))) await lockOrRefuse(dir, fd);
    // In this order it needs no new block, which a full disk would not give.
    ftruncateSync(fd, writeSync(fd, `${process.pid} ${fd}\n`, 0));
  } catch (error) {
    closeSync(fd);
    throw error instanceof Failure ? error : unusable(dir, error);
  }
  // A second close could hit another file that has been given the same number.
  let released: Promise<void> | undefined;
  return { release: () => (released ??= promisify(close)(fd)) };
}

/** The pid of the process that holds the folder now. Asking takes no lock, so it cannot make a claim fail. */
export async function holderOf(dir: string): Promise<number | undefined> {
  try {
    const [, pid, fd] = /^(\d+) (\d+)\n/.exec(await readFile(lockFileOf(dir), 'utf8')) ?? [];
    if (pid === undefined || fd === undefined) return undefined;
    // The record outlives its writer, so it counts only while that pid has this very file open.
    const held = await stat(`/proc/${pid}/fd/${fd}`, { bigint: true }).catch(() => undefined);
    const lock = await stat(lockFileOf(dir), { bigint: true });
    return held?.dev === lock.dev && held.ino === lock.ino ? Number(pid) : undefined;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw unusable(dir, error);
  }
}

async function openLockFile(dir: string): Promise<number> {
  try {
    await mkdir(dir, { recursive: true, mode: 0o700 });
    await access(dir, constants.W_OK);
    // A bare descriptor: a FileHandle is closed when it is collected, and the lock would go with it.
    return openSync(lockFileOf(dir), constants.O_RDWR | constants.O_CREAT | constants.O_NOFOLLOW, 0o600);
  } catch (error) {
    throw unusable(dir, error);
  }
}

async function lockOrRefuse(dir: string, fd: number): Promise<void> {
  for (let attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
    if (await tryLock(fd)) return;
    const holder = await holderOf(dir);
    if (holder !== undefined) throw new Failure(`The folder ${dir} is in use by process ${holder}.`);
    // The holder is about to write its record, or is dying.
    await sleep(CLAIM_PAUSE_MS);
  }
  throw new Failure(`The folder ${dir} is in use by a process that cannot be seen from here.`);
}

async function tryLock(fd: number, waitMs = 0): Promise<boolean> {
  const args = ['--exclusive', `--timeout=${waitMs / 1000}`, '--conflict-exit-code', String(HELD_STATUS), '3'];
  const flock = spawn(requireProgram('flock'), args, { stdio: ['ignore', 'ignore', 'pipe', fd] });
  const [complaint] = await Promise.all([flock.stderr ? text(flock.stderr) : '', once(flock, 'exit')]);
  if (flock.exitCode === 0 || flock.exitCode === HELD_STATUS) return flock.exitCode === 0;
  throw new Error(lastWords(complaint) || 'flock was interrupted');
}

const CAUSES: Readonly<Record<string, string>> = {
  EEXIST: 'it is a file',
  ENOTDIR: 'a part of its path is a file',
  EACCES: 'this user may not write to it',
  EROFS: 'its file system is read-only',
  ENOSPC: 'its disk is full',
};

const unusable = (dir: string, error: unknown): Failure =>
  new Failure(`Cannot use the folder ${dir}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}.`);
