import type { Platform } from '#libs/bus';
import { type Replica, UsageProjector } from '#libs/event-log';
import { messageOf, pause } from '#libs/runtime';

/** Events gather for this long, so that a busy account's row is written once for many of them. */
const GATHER_MS = 200;

/** With nothing to fold, it looks this often for tables that have been dropped. */
const IDLE_MS = 2000;

export async function keepUsage(platform: Platform, stopped: AbortSignal): Promise<void> {
  const { database, replica, logger, metrics } = platform;
  const projector = new UsageProjector(
    database,
    (after, limit) => replica.feed.read(after, limit),
    () => logger.info('building the usage tables'),
  );
  metrics.gauge('drover_sink_usage_position', 'How far it has seen usage folded', () => projector.position ?? 0);
  const faults = metrics.counter('drover_sink_usage_faults_total', 'Failures to write the usage tables');
  let lastCause = '';
  while (!stopped.aborted) {
    try {
      const goOn = await projector.step();
      lastCause = '';
      if (goOn) continue;
    } catch (error) {
      faults.inc();
      if (messageOf(error) !== lastCause) logger.warn({ cause: messageOf(error) }, 'cannot write the usage tables');
      lastCause = messageOf(error);
    }
    await pause(GATHER_MS, stopped);
    await awaitEvent(replica, (projector.position ?? 0) + 1, stopped);
    await platform.yieldToBurst(stopped);
  }
}

async function awaitEvent(replica: Replica, position: number, stopped: AbortSignal): Promise<void> {
  for (let idleMs = 0; idleMs < IDLE_MS && !stopped.aborted; idleMs += GATHER_MS) {
    if (await replica.reach(position, GATHER_MS)) return;
  }
}
