import { constants } from 'node:fs';
import { access } from 'node:fs/promises';
import { availableParallelism, totalmem } from 'node:os';
import type { NatsConnection } from 'nats';
import { Client } from '#libs/client';
import { Failure, type Logger } from '#libs/runtime';
import { QemuDriver } from './drivers/qemu';
import { HostAgent, type HostSize } from './host-agent';
import { journalIn } from './journal';
import type { Membership } from './membership';

export type QemuHostOptions = Readonly<{
  dir: string;
  sharedDir?: string | undefined;
  size: HostSize;
  forwardAddress: string;
  isolateGuests: boolean;
}>;

/** Guests are idle most of the time, so cores are shared. Memory never is. */
const DEFAULT_CORE_RATIO = 4;

/** What this machine has for guests. An eighth of its memory, up to 4 GiB, is left to the machine itself. */
export function machineSize(): HostSize {
  const totalMiB = Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 20;
  const memoryMiB = Math.floor(totalMiB - Math.min(totalMiB / 8, 4096));
  return { cores: availableParallelism(), memoryMiB, coreRatio: DEFAULT_CORE_RATIO };
}

export async function startQemuHost(
  { name, url, token }: Membership,
  { size, ...options }: QemuHostOptions,
  nats: NatsConnection,
  logger: Logger,
): Promise<HostAgent> {
  const { dir, sharedDir } = options;
  if (sharedDir !== undefined) {
    // It is not made here: a folder that is missing is most likely a mount that is.
    await access(sharedDir, constants.W_OK | constants.X_OK).catch(() => {
      throw new Failure(`The shared folder ${sharedDir} is not there, or this user may not write to it.`);
    });
  }
  const gateway = new Client({ url, token });
  const fetchImage = gateway.download.bind(gateway);
  const driver = await QemuDriver.create({ ...options, fetchImage, logger: logger.child({ host: name }) });
  const features = sharedDir === undefined ? [] : ['shared-storage'];
  return HostAgent.start({ name, size, features, driver, journal: journalIn(dir), nats, logger });
}
