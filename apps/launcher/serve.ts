import { startAccountingSink } from '#apps/accounting-sink';
import { startClusterManager } from '#apps/cluster-manager';
import { startGateway } from '#apps/gateway';
import { startHostMonitor } from '#apps/host-monitor';
import { startOrchestrator } from '#apps/orchestrator';
import { startScheduler } from '#apps/scheduler';
import { Platform } from '#libs/bus';
import { readBacking, readFencing, readGateway } from './environment';
import { Lifetime, openLog, STDOUT } from './lifetime';

/** Runs some of the services, on a Postgres and a NATS that somebody else runs. */
export async function serve(services: readonly string[]): Promise<void> {
  const { databaseUrl, nats } = readBacking(process.env);
  const gateway = services.includes('gateway') ? readGateway(process.env) : undefined;
  const fencing = services.includes('host-monitor') ? readFencing(process.env) : undefined;
  const logger = await openLog(STDOUT);
  await Lifetime.run(async (lifetime) => {
    const platform = lifetime.keep(await lifetime.unlessSignalled(Platform.open(databaseUrl, nats, logger)));
    if (gateway) lifetime.keep(await startGateway(platform, gateway));
    if (services.includes('cluster-manager')) lifetime.keep(startClusterManager(platform));
    if (services.includes('scheduler')) lifetime.keep(await startScheduler(platform));
    if (services.includes('orchestrator')) lifetime.keep(await startOrchestrator(platform));
    if (services.includes('accounting-sink')) lifetime.keep(startAccountingSink(platform));
    if (fencing) lifetime.keep(await startHostMonitor(platform, fencing));
    logger.info({ services }, 'ready');
    return { broken: platform.replica.broken };
  });
}
