// Postgres's data folder: who owns it, how it comes to be, and what a crash leaves in it.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { lchown, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Account, accountOf, Failure, requireProgram, runProgram, syncPath } from '#libs/runtime';
import { OWN_FOLDER, spawnChild } from './child';
import type { Home } from './layout';

export const DATA = 'data';
export const ROLE = 'drover';
const DRAFT = 'draft-';
const INITDB_LIMIT_MS = 120_000;

const dataOf = ({ folder }: Home): string => join(folder, DATA);
const pidFileOf = (home: Home): string => join(dataOf(home), 'postmaster.pid');

export const hasData = (home: Home): boolean => existsSync(dataOf(home));

/** Postgres refuses to run as root, so root hands the folder to another user. Gives the account to run it as. */
export async function settleOwner({ folder }: Pick<Home, 'folder'>): Promise<Account | undefined> {
  if (process.geteuid?.() !== 0) return undefined;
  const { uid, gid } = await stat(folder);
  if (uid !== 0) return { uid, gid };
  const account = await accountOf('postgres').catch(() => accountOf('nobody'));
  // A copy made by root is all root's. chown takes the top last, so work that is cut short is done again.
  await runProgram('chown', ['-R', '-h', `+${account.uid}:+${account.gid}`, folder]);
  return account;
}

/** initdb fills a draft that is renamed when it is whole, so a data folder is never half made. */
export async function createData(home: Home, password: string, account: Account | undefined): Promise<void> {
  const { folder, logFile, mark } = home;
  // The name gives initdb the mark, and is new each time, since children of a killed initdb may write on for a moment.
  const draft = `${DRAFT}${mark}-${randomUUID()}`;
  const passwordFile = `${draft}.password`;
  await writeFile(join(folder, passwordFile), password, { mode: 0o600, flag: 'wx' });
  if (account) await lchown(join(folder, passwordFile), account.uid, account.gid);
  const args = [
    `--pgdata=${OWN_FOLDER}/${draft}`,
    `--pwfile=${OWN_FOLDER}/${passwordFile}`,
    `--username=${ROLE}`,
    '--auth=scram-sha-256',
    '--encoding=UTF8',
    '--locale=C',
    '--data-checksums',
  ];
  const initdb = await spawnChild({ program: requireProgram('initdb'), args, folder, logFile, account });
  const limit = setTimeout(() => initdb.kill('SIGKILL'), INITDB_LIMIT_MS);
  const { ok, cause } = await initdb.ended;
  clearTimeout(limit);
  await rm(join(folder, passwordFile));
  if (!ok) throw new Failure(`initdb failed: ${cause} (see ${logFile})`);
  await rename(join(folder, draft), dataOf(home));
  await syncPath(folder);
  await syncPath(dirname(folder));
}

/** Clears away what a crash left. Every marked process must have ended. */
export async function removeStaleFiles(home: Home): Promise<void> {
  const drafts = (await readdir(home.folder)).filter((name) => name.startsWith(DRAFT));
  for (const draft of drafts) await rm(join(home.folder, draft), { recursive: true, force: true, maxRetries: 5 });

  // Postgres would take a zombie or a reused pid for a live server. One that was started by hand keeps its file.
  const postmaster = await readPidFile(home);
  if (postmaster && !(await worksIn(postmaster.pid, dataOf(home)))) await rm(pidFileOf(home), { force: true });
}

async function worksIn(pid: number, folder: string): Promise<boolean> {
  const cwd = await stat(`/proc/${pid}/cwd`, { bigint: true }).catch(() => undefined);
  const { dev, ino } = await stat(folder, { bigint: true });
  return cwd?.dev === dev && cwd.ino === ino;
}

export async function readPidFile(home: Home): Promise<Readonly<{ pid: number; ready: boolean }> | undefined> {
  const content = await readFile(pidFileOf(home), 'utf8').catch(() => undefined);
  if (content === undefined) return undefined;
  const { 0: pid, 7: status } = content.split('\n');
  // A single-user server writes its pid negated.
  return { pid: Math.abs(Number(pid)), ready: status?.trim() === 'ready' };
}
