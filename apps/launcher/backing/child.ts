import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, createReadStream, fstatSync, openSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { type Account, lastWords } from '#libs/runtime';

export type Command = Readonly<{
  program: string;
  args: readonly string[];
  /** The child reaches this folder as `OWN_FOLDER`. */
  folder: string;
  logFile: string;
  account?: Account;
}>;

export type Child = Readonly<{
  pid: number;
  /** Resolves once the process has ended, and never rejects. */
  ended: Promise<Ending>;
  kill(signal: NodeJS.Signals): void;
}>;

export type Ending = Readonly<{ ok: boolean; cause: string }>;

/**
 * A child names its folder through a descriptor that it inherits. So the real path needs no quoting, has no limit on
 * its length, and may lie below a folder that the child's user cannot enter.
 */
export const OWN_FOLDER = '/proc/self/fd/3';

const TAIL_BYTES = 8 << 10;

export async function spawnChild({ program, args, folder, logFile, account }: Command): Promise<Child> {
  const lent: number[] = [];
  try {
    // A file and not a pipe, so that a server that outlives us can still write.
    const log = openSync(logFile, 'a', 0o600);
    lent.push(log);
    lent.push(openSync(folder, 'r'));
    const logStart = fstatSync(log).size;
    const child = spawn(program, args, {
      ...account,
      cwd: '/',
      // Ours may hold secrets, and variables such as PGDATA that would redirect the server.
      env: { PATH: process.env.PATH, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH, LC_ALL: 'C' },
      // A terminal's Ctrl-C must reach us alone, so that the servers stop after their clients.
      detached: true,
      stdio: ['ignore', log, ...lent],
    });
    const { pid } = child;
    if (pid === undefined) throw (await once(child, 'error'))[0];
    const ended = new Promise((resolve) => child.once('exit', resolve)).then(() => endingOf(child, logFile, logStart));
    return { pid, ended, kill: (signal) => void child.kill(signal) };
  } finally {
    for (const fd of lent) closeSync(fd);
  }
}

async function endingOf({ exitCode, signalCode }: ChildProcess, logFile: string, logStart: number): Promise<Ending> {
  if (signalCode !== null) return { ok: false, cause: `it was killed by ${signalCode}` };
  if (exitCode === 0) return { ok: true, cause: 'it was shut down' };
  const output = await readTail(logFile, logStart).catch(() => '');
  return { ok: false, cause: complaintIn(output) || `it exited with status ${String(exitCode)}` };
}

async function readTail(file: string, notBefore: number): Promise<string> {
  const { size } = await stat(file);
  // A file that is shorter than it was has been rotated.
  return text(createReadStream(file, { start: Math.max(size < notBefore ? 0 : notBefore, size - TAIL_BYTES) }));
}

/** The servers go on to log their shutdown, so the cause is their last fatal line and not their last line. */
function complaintIn(output: string): string {
  const fatal = [...output.matchAll(/(?:FATAL:|PANIC:|\[FTL\]|initdb: error:) +(.+)/g)].map((match) => match[1] ?? '');
  // Postgres uses the same word when it turns a client away.
  return lastWords(fatal.findLast((line) => !line.startsWith('the database system is ')) ?? output);
}
