import { RunFolder } from '../../../runs/run-folder';
import { Guest, type GuestHost } from '../guest/guest';
import { powerOff } from '../guest/power-off';
import { stopOfflineWatcher } from './watcher';

/** Shuts down every guest of a host whose agent is not running, and gives those that were live. */
export async function shutDownGuests(
  dir: string,
  host: GuestHost,
  graceMs: number,
  reason = 'its host was shut down',
): Promise<Guest[]> {
  await stopOfflineWatcher(dir);
  const guests = (await RunFolder.findAll(dir, host.logger)).map((folder) => new Guest(folder, host));
  await Promise.all(guests.map((guest) => guest.reattach()));
  const live = guests.filter((guest) => !guest.hasEnded);
  await powerOff(live, graceMs, reason);
  await Promise.all(guests.map((guest) => guest.release()));
  return live;
}
