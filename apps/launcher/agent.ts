import { joinCluster, machineSize, readMembership, startQemuHost, startSimulatedHost } from '#apps/node-agent';
import { connectNats } from '#libs/bus/wire';
import { claimFolder, Failure } from '#libs/runtime';
import { Lifetime, openLog, type Say } from './lifetime';

export type AgentOptions = Readonly<{
  dir: string;
  joinToken?: string;
  sharedDir?: string;
  driver: 'qemu' | 'sim';
  cores?: number;
  memoryMiB?: number;
  coreRatio?: number;
  forwardAddress: string;
  isolateGuests: boolean;
}>;

const STDERR = 2;

/** Makes this machine a host of the cluster that it has joined. */
export async function agent(options: AgentOptions, say: Say): Promise<void> {
  const { dir, joinToken, sharedDir, driver, forwardAddress, isolateGuests } = options;
  const machine = machineSize();
  const { cores = machine.cores, memoryMiB = machine.memoryMiB } = options;
  const size = { cores, memoryMiB, coreRatio: options.coreRatio ?? (driver === 'sim' ? 1 : machine.coreRatio) };
  await Lifetime.run(async (lifetime) => {
    const claim = await claimFolder(dir);
    lifetime.keep({ stop: () => claim.release() });
    const logger = await openLog(STDERR);
    const membership = joinToken === undefined ? await readMembership(dir) : await joinCluster(dir, joinToken);
    if (!membership)
      throw new Failure(`${dir} has joined no cluster. Pass --join, with a token from "drover host register".`);
    const nats = await connectNats(membership.nats, membership.name, logger);
    lifetime.keep({ stop: () => nats.close() });
    lifetime.keep(
      driver === 'sim'
        ? await startSimulatedHost(membership.name, size, nats, logger)
        : await startQemuHost(membership, { dir, sharedDir, size, forwardAddress, isolateGuests }, nats, logger),
    );
    say(`The host ${membership.name} is ready.`);
    return {};
  });
  say('The agent has stopped. Its guests run on, and it finds them again when it starts.');
}
