import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { powerOffGuests, readMembership } from '#apps/node-agent';
import { claimFolder, codeOf, holderOf } from '#libs/runtime';
import { stopLeftovers } from './backing';
import { layoutOf } from './layout';
import { openLog, type Say, STDERR } from './lifetime';

const STOP_TIMEOUT_MS = 30_000;
const GUEST_GRACE_MS = 30_000;

/**
 * Takes the folder of a cluster or of an agent. The control plane goes before the guests, so the log still says that
 * they run. To the next `up` it is as if their hosts had rebooted, and `autostart` brings them back.
 */
export async function down(dir: string, say: Say): Promise<void> {
  const layout = layoutOf(dir);
  const isAgent = (await readMembership(dir)) !== undefined;
  if (!isAgent && !existsSync(layout.logs)) {
    say(`There is no cluster in ${dir}.`);
    return;
  }
  await endHolder(dir);
  const claim = await claimFolder(dir);
  try {
    const logger = await openLog(isAgent ? STDERR : layout.log);
    await stopLeftovers(dir);
    const local = existsSync(layout.hosts) ? (await readdir(layout.hosts)).map((host) => join(layout.hosts, host)) : [];
    const counts = await Promise.all(
      (isAgent ? [dir] : local).map((host) => powerOffGuests(host, GUEST_GRACE_MS, logger)),
    );
    const guests = counts.reduce((sum, count) => sum + count, 0);
    const shutDown = guests === 0 ? '' : `, and ${guests === 1 ? '1 guest was' : `${guests} guests were`} shut down`;
    say(`${isAgent ? 'The agent' : 'drover'} is down${shutDown}. Its data stays in ${dir}.`);
  } finally {
    await claim.release();
  }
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
