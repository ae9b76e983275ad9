// Every manager competes for the writer's lock. The winner leads until anything goes wrong, then drops all its state
// and competes again. Standing by costs nothing more than the replica that the process keeps anyway.
import type { INestMicroservice } from '@nestjs/common';
import { type Bus, listen, natsTransport, type Platform, type Service } from '#libs/bus';
import type { Command } from '#libs/domain';
import { LogWriter } from '#libs/event-log';
import { type Logger, messageOf, pause, runUntilStopped, VERSION } from '#libs/runtime';
import { ClusterManagerModule } from './cluster-manager.module';
import { ACTOR, Committer } from './committer';
import { ManagerMetrics } from './metrics';
import { keepProjections } from './projections';

const RETRY_MS = 200;

/** Longer than a restart of nats-server, which is no reason to change leaders. */
const CUT_OFF_MS = 2000;

/** It opens each of its terms with `opening`, ahead of any other command. */
export function startClusterManager(platform: Platform, opening: readonly Command[] = []): Service {
  return runUntilStopped((stopped) => compete(platform, opening, platform.logger.child({ service: ACTOR }), stopped));
}

async function compete(
  platform: Platform,
  opening: readonly Command[],
  logger: Logger,
  stopped: AbortSignal,
): Promise<void> {
  const metrics = new ManagerMetrics(platform.metrics);
  let lastCause = '';
  while (!stopped.aborted) {
    let writer: LogWriter | undefined;
    try {
      writer = await LogWriter.connect(platform.database.primary);
      lastCause = '';
      if (await winLock(writer, platform.bus, logger, stopped))
        await lead(platform, opening, writer, metrics, logger, stopped);
    } catch (error) {
      if (messageOf(error) !== lastCause) logger.warn({ cause: messageOf(error) }, 'cannot write the log');
      lastCause = messageOf(error);
    } finally {
      writer?.close();
    }
    await pause(RETRY_MS, stopped);
  }
}

async function winLock(writer: LogWriter, bus: Bus, logger: Logger, stopped: AbortSignal): Promise<boolean> {
  for (let attempt = 0; !stopped.aborted; attempt++) {
    if (!bus.isConnected) return false;
    if (await writer.tryLock()) return true;
    if (attempt === 0) logger.info('standing by');
    await pause(RETRY_MS, stopped);
  }
  return false;
}

/** Only the leader subscribes to commands, so that a sender learns at once when there is none. */
async function lead(
  platform: Platform,
  opening: readonly Command[],
  writer: LogWriter,
  metrics: ManagerMetrics,
  logger: Logger,
  stopped: AbortSignal,
): Promise<void> {
  await platform.replica.catchUp();
  const { replica, log, bus } = platform;
  const committer = new Committer(replica.cluster.copy(), writer, log, logger, metrics, bus.clock.mark);
  const term = new AbortController();
  const resign = (): void => committer.resign();
  stopped.addEventListener('abort', resign, { signal: term.signal });
  try {
    const commands: Command[] = [...opening, { type: 'OpenLog', release: VERSION, clock: committer.clock.read().mark }];
    const opened = (await committer.submit(commands.map((command) => ({ command, actor: ACTOR })))).at(-1);
    if (opened?.outcome !== 'done' || stopped.aborted) return;
    const module = ClusterManagerModule.forTerm(committer, metrics);
    const listener = await listen(module, natsTransport(platform.nats, ACTOR), logger);
    logger.info({ position: opened.position }, 'leading');
    metrics.leading(committer, term.signal);
    void keepProjections(platform, logger, term.signal);
    resignIfCutOff(listener, bus, resign, term.signal);
    await committer.ended;
    // Lets the last replies out.
    await new Promise(setImmediate);
    await listener.close();
  } finally {
    term.abort();
    resign();
  }
}

/** A leader that nobody can reach would keep the lock from a standby that they can. */
function resignIfCutOff(listener: INestMicroservice, bus: Bus, resign: () => void, term: AbortSignal): void {
  let listening = true;
  let reachableAt = performance.now();
  listener.status.subscribe((status) => (listening = status === 'connected'));
  const check = setInterval(() => {
    if (listening && bus.isConnected) reachableAt = performance.now();
    else if (performance.now() - reachableAt > CUT_OFF_MS) resign();
  }, RETRY_MS);
  term.addEventListener('abort', () => clearInterval(check));
}
