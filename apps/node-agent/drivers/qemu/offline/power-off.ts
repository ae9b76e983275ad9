import { Failure, type Logger } from '#libs/runtime';
import { GuardFolder } from '../../../fencing';
import { Guest, type Surroundings } from '../guest/guest';
import { Networking } from '../../../network';
import { RunFolder } from '../../../runs/run-folder';
import { dismissStandIn } from './watcher';
import { waitAtMost } from '../../../system/waiting';

/** A process that outlasts SIGKILL by this long is stuck in the kernel, most likely on storage. */
const KILL_TIMEOUT_MS = 30_000;

/** Guests that are on their way out open no ports, and begin no transfer. */
const closingHost = (dir: string, logger: Logger): Surroundings => ({
  forwardAddress: '127.0.0.1',
  migrationAddress: '127.0.0.1',
  storage: {
    hasSpaceFor: () => Promise.resolve(false),
    pathOfMemory: () => Promise.reject(new Failure('its host is shutting down')),
  },
  networking: new Networking({ dir, isolateGuests: true, logger }),
  logger,
});

/** A shutdown has to execute the guest, and only the log knows which end of a migration may do that. */
async function mayExecute({ record, isLeaving, monitor }: Guest): Promise<boolean> {
  if (!record.boot) return false;
  if (!isLeaving || record.transfer?.file !== undefined) return true;
  return (await monitor.state().catch(() => 'unknown')) === 'running';
}

/**
 * Shuts down every guest of a host whose agent is not running, and gives their number. Nobody asked for these
 * instances to stop, so their runs end as failures, from which autostart brings them back.
 */
export async function powerOffGuests(dir: string, graceMs: number, logger: Logger): Promise<number> {
  await dismissStandIn(dir);
  const host = closingHost(dir, logger);
  const guests = (await RunFolder.findAll(dir, logger)).map((folder) => new Guest(folder, host));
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
  await new GuardFolder(dir).clear();

  const stuck = live.filter((guest) => !guest.hasEnded).map(({ record }) => record.spec.name);
  if (stuck.length > 0) throw new Failure(`These guests did not die when they were killed: ${stuck.join(', ')}`);
  return live.length;
}
