import {
  addressToward,
  type HostAgent,
  type HostSize,
  joinCluster,
  listenForShutdown,
  machineSize,
  type QemuHostOptions,
  readMembership,
  startQemuHost,
  startSimulatedHost,
} from '#apps/node-agent';
import { connectNats, FAST_PINGS } from '#libs/bus/wire';
import { claimFolder, Failure, type ListenAddress, messageOf } from '#libs/runtime';
import { noteHeard } from './heard';
import { Lifetime, openLog, type Say, STDERR } from './lifetime';

export type AgentOptions = Omit<QemuHostOptions, 'size'> &
  Partial<HostSize> &
  Readonly<{ joinToken?: string; driver: 'qemu' | 'sim'; metricsListen?: ListenAddress }>;

/** Makes this machine a host of the cluster that it has joined. */
export async function agent(options: AgentOptions, say: Say): Promise<void> {
  const { joinToken, driver, metricsListen, ...settings } = options;
  const { dir } = settings;
  const machine = machineSize();
  const { cores = machine.cores, memoryMiB = machine.memoryMiB } = options;
  const size = { cores, memoryMiB, coreRatio: options.coreRatio ?? (driver === 'sim' ? 1 : machine.coreRatio) };
  const metrics = metricsListen && (await import('./agent-metrics.js')).prepareAgentMetrics(metricsListen, process.env);
  await Lifetime.run(async (lifetime) => {
    const claim = await claimFolder(dir);
    lifetime.keep({ stop: () => claim.release() });
    const logger = await openLog(STDERR);
    if (metrics) lifetime.keep(await metrics.serve(logger));
    const membership = joinToken === undefined ? await readMembership(dir) : await joinCluster(dir, joinToken);
    if (!membership)
      throw new Failure(`${dir} has joined no cluster. Pass --join, with a token from "drover host add".`);
    const nats = await lifetime.unlessSignalled(connectNats(membership.nats, membership.name, logger, FAST_PINGS));
    lifetime.keep({ stop: () => nats.close() });
    const startQemu = async (): Promise<HostAgent> => {
      const migrationAddress = options.migrationAddress ?? (await addressToward(membership.url));
      return startQemuHost(membership, { ...settings, size, migrationAddress }, nats, logger);
    };
    const host = lifetime.keep(
      await (driver === 'sim' ? startSimulatedHost(membership.name, size, nats, logger) : startQemu()),
    );
    lifetime.keep(await listenForShutdown(dir, () => host.shutDownHost()));
    metrics?.watch(host);
    void host.heard.then(async () => {
      say(`The host ${membership.name} is ready.`);
      await noteHeard(dir).catch((error: unknown) => logger.warn(`cannot note that it is ready: ${messageOf(error)}`));
    });
    return {};
  });
  say('The agent has stopped. Its guests run on, and it finds them again when it starts.');
}
