import type { Platform } from '#libs/bus';
import { Projector } from '#libs/event-log';
import { type Logger, messageOf, pause } from '#libs/runtime';

/** An instance often changes several times in this long, and its row is then written once. */
const PAUSE_MS = 300;

/** Runs beside the commits and never holds them up. After any trouble it checks the tables, and rebuilds if need be. */
export async function keepProjections(
  { database, replica }: Platform,
  logger: Logger,
  stopped: AbortSignal,
): Promise<void> {
  const projector = new Projector(database);
  const isStopped = (): boolean => stopped.aborted;
  let projected: number | undefined;
  while (!isStopped()) {
    try {
      if (projected === undefined && (await projector.repair())) logger.info('building the projections');
      const goal = replica.cluster.position;
      while (!isStopped() && (projected ?? 0) < goal) {
        const reached = await projector.step();
        if (reached === projected) break;
        projected = reached;
      }
    } catch (error) {
      if (!isStopped()) logger.warn({ cause: messageOf(error) }, 'cannot write the projections');
      projected = undefined;
    }
    await pause(PAUSE_MS, stopped);
  }
}
