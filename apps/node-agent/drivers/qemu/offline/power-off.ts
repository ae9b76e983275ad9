import { waitAtMost } from '#libs/runtime';
import { RunFolder } from '../../../runs/run-folder';
import { Guest, type GuestHost } from '../guest/guest';
import { stopOfflineWatcher } from './watcher';

/** A process that outlasts SIGKILL by this long is stuck in the kernel, most likely on storage. */
const KILL_TIMEOUT_MS = 30_000;

/** A shutdown has to execute the guest, and only the log knows which end of a migration may do that. */
async function mayExecute({ record, isLeaving, monitor }: Guest): Promise<boolean> {
  if (!record.boot) return false;
  if (!isLeaving || record.transfer?.file !== undefined) return true;
  return (await monitor.state().catch(() => 'unknown')) === 'running';
}

/**
 * Shuts down every guest of a host whose agent is not running, and gives those that were live. Nobody asked for
 * these instances to stop, so their runs end as failures, from which autostart brings them back.
 */
export async function shutDownGuests(dir: string, host: GuestHost, graceMs: number): Promise<Guest[]> {
  await stopOfflineWatcher(dir);
  const guests = (await RunFolder.findAll(dir, host.logger)).map((folder) => new Guest(folder, host));
  await Promise.all(guests.map((guest) => guest.reattach()));
  const live = guests.filter((guest) => !guest.hasEnded);
  const allEnded = Promise.all(live.map((guest) => guest.finished));

  for (const guest of live) {
    guest.expectEnd({ state: 'failed', reason: 'its host was shut down', booted: guest.folder.hasExecuted });
    await guest.folder.flushed();
    if (await mayExecute(guest)) guest.steer({ want: 'shutdown' });
    else guest.kill();
  }
  await waitAtMost(graceMs, allEnded);
  for (const guest of live) guest.kill();
  await waitAtMost(KILL_TIMEOUT_MS, allEnded);
  await Promise.all(guests.map((guest) => guest.release()));
  return live;
}
