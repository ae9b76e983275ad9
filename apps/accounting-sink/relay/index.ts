import { EventStream, type Platform } from '#libs/bus';
import { LOCKS, SessionLock } from '#libs/event-log';
import { type Logger, messageOf, pause } from '#libs/runtime';
import { Relay, ROUND_MS } from './relay';

const RETRY_PAUSE_MS = 250;
/** Trouble that lasts is logged this often. */
const REMINDER_MS = 60_000;

type Progress = { position: number | undefined };

/** One sink relays, and the others stand by. Two at once would only hinder each other: the stream keeps its order. */
export async function relayEvents(platform: Platform, stopped: AbortSignal): Promise<void> {
  const logger = platform.logger.child({ service: 'accounting-sink' });
  const progress: Progress = { position: undefined };
  const { metrics } = platform;
  const isRelaying = (): boolean => progress.position !== undefined;
  const position = (): number => progress.position ?? 0;
  metrics.gauge('drover_sink_relaying', '1 while this sink is the one that relays', isRelaying);
  metrics.gauge('drover_sink_stream_position', 'How far it has relayed, or 0 while it does not', position);
  const faults = metrics.counter('drover_sink_stream_faults_total', 'Failures to relay events');
  let told = { cause: '', at: 0 };
  while (!stopped.aborted) {
    await takeTurn(platform, progress, logger, stopped).catch((error: unknown) => {
      faults.inc();
      const [cause, at] = [messageOf(error), performance.now()];
      if (stopped.aborted || (cause === told.cause && at < told.at + REMINDER_MS)) return;
      told = { cause, at };
      logger.warn({ cause }, 'cannot relay events');
    });
    progress.position = undefined;
    await pause(RETRY_PAUSE_MS, stopped);
  }
}

/** Any trouble gives up the lock, since another sink may be better placed. */
async function takeTurn(platform: Platform, progress: Progress, logger: Logger, stopped: AbortSignal): Promise<void> {
  const stream = await EventStream.connect(platform);
  let lock: SessionLock | undefined;
  const close = (): void => {
    lock?.close();
    void stream.close();
  };
  stopped.addEventListener('abort', close);
  try {
    lock = await SessionLock.connect(platform.database.primary, LOCKS.relay);
    const relay = new Relay(platform, stream, logger);
    for (let isActive = false; !stopped.aborted;) {
      if (!(await lock.hold())) {
        await pause(ROUND_MS, stopped);
        continue;
      }
      progress.position = await relay.round(stopped);
      if (!isActive) logger.info('relaying events');
      isActive = true;
    }
  } finally {
    stopped.removeEventListener('abort', close);
    close();
  }
}
