import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  journalIn,
  limitGrace,
  powerOffGuests,
  readMembership,
  requestShutdown,
  type ShutdownResult,
} from '#apps/node-agent';
import { HOST_SHUTTING_DOWN } from '#libs/domain';
import { claimFolder, codeOf, Failure, holderOf } from '#libs/runtime';
import { stopLeftovers } from './backing';
import { layoutOf } from './layout';
import { openLog, type Say, STDERR } from './lifetime';

const STOP_TIMEOUT_MS = 30_000;
const GUEST_GRACE_MS = 30_000;

export type DownOptions = Readonly<{ dir: string; moveGuests: boolean }>;

const MOVES: Readonly<Record<ShutdownResult['moves'], string>> = {
  done: 'Every guest that could move has moved.',
  unanswered: 'The control plane does not answer, so no more guests move.',
  stalled: 'The moves made no progress, and were given up.',
  overdue: 'The moves took too long, and were given up.',
};

/**
 * Takes the folder of a cluster or of an agent. The control plane goes before the guests, so the log still says that
 * they run. To the next `up` it is as if their hosts had rebooted, and `autostart` brings them back.
 */
export async function down({ dir, moveGuests }: DownOptions, say: Say): Promise<void> {
  const layout = layoutOf(dir);
  const isAgent = (await readMembership(dir)) !== undefined;
  if (!isAgent && !existsSync(layout.logs)) {
    say(`There is no cluster in ${dir}.`);
    return;
  }
  if (moveGuests && !isAgent)
    throw new Failure(`--move-guests takes the folder of an agent, and ${dir} holds a whole cluster.`);
  const byAgent = moveGuests ? await shutDownThroughAgent(dir, say) : 0;
  const graceMs = moveGuests ? limitGrace(await journalIn(dir).readStopGraceMs()) : GUEST_GRACE_MS;
  const reason = moveGuests ? HOST_SHUTTING_DOWN : undefined;
  await endHolder(dir);
  const claim = await claimFolder(dir);
  try {
    const logger = await openLog(isAgent ? STDERR : layout.log);
    await stopLeftovers(dir);
    const local = existsSync(layout.hosts) ? (await readdir(layout.hosts)).map((host) => join(layout.hosts, host)) : [];
    const counts = await Promise.all(
      (isAgent ? [dir] : local).map((host) => powerOffGuests(host, graceMs, logger, reason)),
    );
    const guests = counts.reduce((sum, count) => sum + count, byAgent);
    const shutDown = guests === 0 ? '' : `, and ${guests === 1 ? '1 guest was' : `${guests} guests were`} shut down`;
    say(`${isAgent ? 'The agent' : 'drover'} is down${shutDown}. Its data stays in ${dir}.`);
  } finally {
    await claim.release();
  }
}

/** Gives how many guests the agent powered off. Whatever it leaves undone is done without it. */
async function shutDownThroughAgent(dir: string, say: Say): Promise<number> {
  say('Moving guests to other hosts, and shutting down those that stay.');
  const result = await requestShutdown(dir);
  say(result ? MOVES[result.moves] : 'The agent does not answer, so no guests move.');
  return result?.poweredOff ?? 0;
}

async function endHolder(dir: string): Promise<void> {
  const deadline = performance.now() + STOP_TIMEOUT_MS;
  const pid = await holderOf(dir);
  if (pid === undefined) return;
  signal(pid, 'SIGTERM');
  signal(pid, 'SIGCONT');
  while ((await holderOf(dir)) === pid) {
    if (performance.now() > deadline) signal(pid, 'SIGKILL');
    await sleep(20);
  }
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}
