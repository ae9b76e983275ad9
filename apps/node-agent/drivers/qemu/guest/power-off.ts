import { HOST_SHUTTING_DOWN } from '#libs/domain';
import { waitAtMost } from '#libs/runtime';
import type { Guest } from './guest';

/** A process that outlasts SIGKILL by this long is stuck in the kernel, most likely on storage. */
const KILL_TIMEOUT_MS = 30_000;

/** A shutdown has to execute the guest, and only the log knows which end of a migration may do that. */
async function mayExecute({ record, isLeaving, monitor }: Guest): Promise<boolean> {
  if (!record.boot) return false;
  if (!isLeaving || record.transfer?.file !== undefined) return true;
  return (await monitor.state().catch(() => 'unknown')) === 'running';
}

/**
 * Ends the guests of a host that is going down. Nobody asked for these instances to stop, so their runs end as
 * failures, from which autostart brings them back.
 */
export async function powerOff(guests: readonly Guest[], graceMs: number, reason = HOST_SHUTTING_DOWN): Promise<void> {
  const allEnded = Promise.all(guests.map((guest) => guest.finished));
  const begin = async (guest: Guest): Promise<void> => {
    guest.expectEnd({ state: 'failed', reason, booted: guest.folder.hasExecuted });
    await guest.folder.flushed();
    if (await mayExecute(guest)) guest.pressPowerButton();
    else guest.kill();
  };
  await Promise.all(guests.map(begin));
  await waitAtMost(graceMs, allEnded);
  for (const guest of guests) guest.kill();
  await waitAtMost(KILL_TIMEOUT_MS, allEnded);
}
