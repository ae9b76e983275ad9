// Finds and ends the processes of one server, whoever started them. A pid file cannot do that: pids are reused, and it
// does not list the backends that outlive a killed postmaster. Instead each process carries a mark on its command line,
// which, unlike its working folder, root can read in a container too.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, Failure, identify, isAlive, messageOf, type ProcessId, sendSignal } from '#libs/runtime';

/** How long a server may take to shut down by itself. Both recover from the SIGKILL that follows. */
export const GRACE_MS = 5_000;
const KILL_LIMIT_MS = 10_000;
const DYING_LIMIT_MS = 1_000;
const POLL_MS = 5;

const PROGRAMS = new Set(['postgres', 'initdb', 'nats-server']);

type Candidate = ProcessId & Readonly<{ commandLine: string }>;

/**
 * The mark follows the folder's inode: it survives a rename or a symlink, and a copy gets another. The server holds the
 * folder open, so the inode cannot be reused while it runs.
 */
export async function markOf(folder: string): Promise<string> {
  const { dev, ino } = await stat(folder, { bigint: true });
  return `drover-${createHash('sha256').update(`${dev}:${ino}`).digest('hex').slice(0, 16)}`;
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** Every process of the programs that we run, on any folder. */
function findCandidates(): Candidate[] {
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids
    .filter((pid) => PROGRAMS.has(readProc(pid, 'comm').trimEnd()))
    .map((pid) => ({ ...identify(pid), commandLine: readProc(pid, 'cmdline') }))
    .filter(isAlive);
}

export const findMarked = (mark: string): Candidate[] =>
  findCandidates().filter(({ commandLine }) => commandLine.includes(mark));

export const roleOf = ({ commandLine }: Candidate): 'server' | 'worker' =>
  commandLine.startsWith('postgres: ') ? 'worker' : 'server';

function signalAll(processes: readonly Candidate[], signal: NodeJS.Signals): void {
  for (const target of processes) {
    try {
      sendSignal(target, signal);
    } catch (error) {
      if (codeOf(error) !== 'ESRCH') throw new Failure(`Cannot stop process ${target.pid}: ${messageOf(error)}`);
    }
  }
}

async function waitForEnd(processes: readonly Candidate[], deadline: number): Promise<void> {
  while (processes.some(isAlive) && performance.now() < deadline) await sleep(POLL_MS);
}

/** Asks the server for a fast shutdown, kills whatever is left after that, and resolves when all is gone. */
export async function endMarked(mark: string): Promise<void> {
  const found = findMarked(mark);
  const servers = found.filter((each) => roleOf(each) === 'server');
  signalAll(servers, 'SIGINT');
  signalAll(found, 'SIGCONT');
  await waitForEnd(servers, performance.now() + GRACE_MS);

  const deadline = performance.now() + KILL_LIMIT_MS;
  // Looks again after each round, since a postmaster may fork just before it dies.
  for (let left = findMarked(mark); left.length > 0; left = findMarked(mark)) {
    if (performance.now() >= deadline) {
      throw new Failure(`Process ${left.map(({ pid }) => pid).join(', ')} survives SIGKILL. Is its disk stuck?`);
    }
    signalAll(left, 'SIGKILL');
    await waitForEnd(left, deadline);
  }

  // A dying process loses its command line before its shared memory, which would make a new Postgres refuse to start.
  const dying = findCandidates().filter(({ commandLine }) => commandLine === '');
  await waitForEnd(dying, performance.now() + DYING_LIMIT_MS);
}
