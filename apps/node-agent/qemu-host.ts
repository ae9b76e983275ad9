import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { availableParallelism, totalmem } from 'node:os';
import { Readable } from 'node:stream';
import type { NatsConnection } from 'nats';
import { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { Failure, type Logger } from '#libs/runtime';
import { QemuDriver, requireSharedFolder } from './drivers/qemu';
import { HostAgent, type HostSize } from './cluster/host-agent';
import { type HookGateway, hooksInGuests } from './hooks';
import { journalIn } from './cluster/journal';
import type { Membership } from './cluster/membership';

export type QemuHostOptions = Readonly<{
  dir: string;
  sharedDir?: string | undefined;
  watchdogDevice?: string | undefined;
  size: HostSize;
  forwardAddress: string;
  /** Where other hosts reach this one to migrate guests to it. */
  migrationAddress: string;
  leaseFiles?: readonly string[] | undefined;
  isolateGuests: boolean;
  qemuUser?: string | undefined;
}>;

/** Guests are idle most of the time, so cores are shared. Memory never is. */
const DEFAULT_CORE_RATIO = 4;

const DISCARD_PORT = 9;

/** What this machine has for guests. An eighth of its memory, up to 4 GiB, is left to the machine itself. */
export function machineSize(): HostSize {
  const totalMiB = Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 20;
  const memoryMiB = Math.floor(totalMiB - Math.min(totalMiB / 8, 4096));
  return { cores: availableParallelism(), memoryMiB, coreRatio: DEFAULT_CORE_RATIO };
}

const hookGatewayOf = (gateway: Client): HookGateway => ({
  download: (url, signal) => gateway.download(url, signal),
  uploadOutput: async ({ unit, hook }, output, signal) =>
    (await gateway.upload(routes.uploadHookOutput, { ref: unit, name: hook, signal }, Readable.from([output]))).digest,
});

export async function startQemuHost(
  { name, url, token, ca }: Membership,
  { size, ...options }: QemuHostOptions,
  nats: NatsConnection,
  logger: Logger,
): Promise<HostAgent> {
  const { dir, sharedDir } = options;
  if (sharedDir !== undefined) await requireSharedFolder(sharedDir);
  const gateway = new Client({ url, token, ca });
  const fetchImage = gateway.download.bind(gateway);
  const uploadBlob = async (bytes: Readable, signal: AbortSignal): Promise<string> =>
    (await gateway.upload(routes.uploadBlob, { signal }, bytes)).digest;
  const driver = await QemuDriver.create({ ...options, fetchImage, uploadBlob, logger: logger.child({ host: name }) });
  const runHook = hooksInGuests({ driver, gateway: hookGatewayOf(gateway), logger: logger.child({ host: name }) });
  return HostAgent.start({ name, size, driver, runHook, journal: journalIn(dir), nats, logger });
}

/** The address that this machine uses to reach `url`, which others can most likely use to reach it. It sends nothing. */
export async function addressToward(url: string): Promise<string> {
  const socket = createSocket('udp4');
  try {
    socket.connect(DISCARD_PORT, new URL(url).hostname);
    await once(socket, 'connect');
    return socket.address().address;
  } catch {
    throw new Failure('Cannot tell which address other hosts reach this one at. Pass --migration-address.');
  } finally {
    socket.close();
  }
}
