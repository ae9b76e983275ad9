import type { Platform } from '#libs/bus';
import { ProjectionsChanged, Projector } from '#libs/event-log';
import { type Logger, messageOf, pause } from '#libs/runtime';

/** An instance often changes several times in this long, and its row is then written once. */
const PAUSE_MS = 500;

/** Runs beside the commits and never holds them up. After any trouble it checks the tables, and rebuilds if need be. */
export async function keepProjections(platform: Platform, logger: Logger, stopped: AbortSignal): Promise<void> {
  let projector: Projector | undefined;
  let lastCause = '';
  while (!stopped.aborted) {
    try {
      if (!projector) {
        projector = await Projector.open(platform.database, platform.replica.feed);
        if (projector.position === 0) logger.info('building the projections');
      }
      await projector.catchUp(stopped);
      if (await projector.eraseDue(platform.now())) continue;
    } catch (error) {
      projector = undefined;
      if (error instanceof ProjectionsChanged) continue;
      if (messageOf(error) !== lastCause) logger.warn({ cause: messageOf(error) }, 'cannot write the projections');
      lastCause = messageOf(error);
    }
    await pause(PAUSE_MS, stopped);
    await platform.yieldToBurst(stopped);
  }
}
