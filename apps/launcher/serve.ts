import { startAccountingSink } from '#apps/accounting-sink';
import { startBackupWorker } from '#apps/backup-worker';
import { startClusterManager } from '#apps/cluster-manager';
import { startGateway } from '#apps/gateway';
import { startHostMonitor } from '#apps/host-monitor';
import { startOrchestrator } from '#apps/orchestrator';
import { startScheduler } from '#apps/scheduler';
import { Platform } from '#libs/bus';
import type { Command, Seen } from '#libs/domain';
import { LogShortened } from '#libs/event-log';
import { CannotConnect, Failure } from '#libs/runtime';
import { readBacking, readFencing, readGateway } from './environment';
import { Lifetime, openLog, STDOUT } from './lifetime';
import { requireLogOrNoPast } from './lost-log';
import { readServiceMetrics, startServiceMetrics } from './service-metrics';

const VARIABLES = { NATS: 'DROVER_NATS_URL, DROVER_NATS_CREDS and DROVER_CA_FILE', Postgres: 'DROVER_DATABASE_URL' };

/** Runs some of the services, on a Postgres and a NATS that somebody else runs. */
export async function serve(services: readonly string[]): Promise<void> {
  const { databaseUrl, nats } = readBacking(process.env);
  const gateway = services.includes('gateway') ? readGateway(process.env) : undefined;
  const fencing = services.includes('host-monitor') ? readFencing(process.env) : undefined;
  const metrics = readServiceMetrics(process.env);
  const logger = await openLog(STDOUT);
  const run = (lost?: Seen): Promise<void> =>
    Lifetime.run(async (lifetime) => {
      const platform = lifetime.keep(await lifetime.unlessSignalled(Platform.open(databaseUrl, nats, logger)));
      if (lost && platform.replica.cluster.position === 0)
        throw new Failure(
          'The database has lost the whole log. Run "drover admin restore FILE" with a backup, then start this again.',
        );
      const opening: Command[] = lost ? [{ type: 'BeginGeneration', seen: lost, branched: true }] : [];
      if (metrics) lifetime.keep(await startServiceMetrics(platform, metrics, gateway !== undefined));
      if (services.includes('cluster-manager')) {
        await requireLogOrNoPast(platform, process.env);
        lifetime.keep(startClusterManager(platform, opening));
      }
      // Until the new generation has begun, the log still honours tokens that its lost end may have revoked.
      await platform.proposeUntilDecided('cluster-manager', opening, lifetime.signal);
      lifetime.check();
      if (gateway) lifetime.keep(await startGateway(platform, gateway));
      if (services.includes('scheduler')) lifetime.keep(await startScheduler(platform));
      if (services.includes('orchestrator')) lifetime.keep(await startOrchestrator(platform));
      if (services.includes('accounting-sink')) lifetime.keep(startAccountingSink(platform));
      if (services.includes('backup-worker'))
        lifetime.keep(
          await startBackupWorker(platform, { guestFolders: [readFencing(process.env).sharedDir ?? []].flat() }),
        );
      if (fencing) lifetime.keep(await startHostMonitor(platform, fencing));
      logger.info({ services }, 'ready');
      return { broken: platform.replica.broken };
    });
  for (let lost: Seen | undefined; ;) {
    try {
      await run(lost);
      return;
    } catch (error) {
      if (error instanceof CannotConnect) throw new Failure(`${error.message}. Check ${VARIABLES[error.server]}.`);
      if (!(error instanceof LogShortened)) throw error;
      logger.warn(`${error.message} Starting again from what it now says.`);
      lost = error.seen;
    }
  }
}
