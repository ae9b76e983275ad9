import { Failure, type Logger } from '#libs/runtime';
import { Guest } from './guest';
import { RunFolder } from './run-folder';
import { waitAtMost } from './waiting';

/** A process that outlasts SIGKILL by this long is stuck in the kernel, most likely on storage. */
const KILL_TIMEOUT_MS = 30_000;

/**
 * Shuts down every guest of a host whose agent is not running, and gives their number. Nobody asked for these
 * instances to stop, so their runs end as failures, from which autostart brings them back.
 */
export async function powerOffGuests(dir: string, graceMs: number, logger: Logger): Promise<number> {
  const guests = (await RunFolder.findAll(dir, logger)).map((folder) => new Guest(folder, logger));
  await Promise.all(guests.map((guest) => guest.reattach()));
  const live = guests.filter((guest) => !guest.hasEnded);
  const allEnded = Promise.all(live.map((guest) => guest.finished));

  for (const guest of live) {
    guest.expectEnd({ state: 'failed', reason: 'its host was shut down', booted: guest.record.boot !== undefined });
    await guest.folder.flushed();
    guest.shutdown();
  }
  await waitAtMost(graceMs, allEnded);
  for (const guest of live) guest.kill();
  await waitAtMost(KILL_TIMEOUT_MS, allEnded);
  await Promise.all(guests.map((guest) => guest.release()));

  const stuck = live.filter((guest) => !guest.hasEnded).map(({ record }) => record.spec.name);
  if (stuck.length > 0) throw new Failure(`These guests did not die when they were killed: ${stuck.join(', ')}`);
  return live.length;
}
