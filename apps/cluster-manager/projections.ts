import { type Database, Projector } from '#libs/event-log';
import { type Logger, messageOf, pause } from '#libs/runtime';

/** An instance often changes several times in this long, and its row is then written once. */
const PAUSE_MS = 500;

/** Runs beside the commits and never holds them up. After any trouble it checks the tables, and rebuilds if need be. */
export async function keepProjections(database: Database, logger: Logger, stopped: AbortSignal): Promise<void> {
  const projector = new Projector(database);
  let isSound = false;
  let lastCause = '';
  while (!stopped.aborted) {
    try {
      if (!isSound && (await projector.repair())) logger.info('building the projections');
      isSound = true;
      if (await projector.step()) continue;
    } catch (error) {
      if (messageOf(error) !== lastCause) logger.warn({ cause: messageOf(error) }, 'cannot write the projections');
      lastCause = messageOf(error);
      isSound = false;
    }
    await pause(PAUSE_MS, stopped);
  }
}
