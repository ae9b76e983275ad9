// The one place where a host's parts are made and joined. Storage, network, fencing and the guest channel know nothing
// of each other or of the driver, which is handed them. All may use runs/ and system/.
import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import type { NatsConnection } from 'nats';
import { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { endpointSchema } from '#libs/control';
import { Jail } from '#libs/jail';
import { Failure, type Logger, requireProgram } from '#libs/runtime';
import { HostAgent } from './cluster/host-agent';
import { journalIn, NO_JOURNAL } from './cluster/journal';
import type { Membership } from './cluster/membership';
import { QEMU, QemuDriver, shutDownGuests } from './drivers/qemu';
import { SimDriver } from './drivers/sim';
import { Fencing, WatchdogFolder } from './fencing';
import { ConsoleLogs } from './guest-channel';
import { type HookGateway, hooksInGuests, pretendHooks } from './hooks';
import type { HostSize } from './machine';
import { Networking, type NetworkingOptions } from './network';
import { Storage, type StorageOptions } from './storage';
import { requireSharedFolder } from './system/files';
import { KeyedPort } from './system/keyed-port';

export type AssemblyOptions = Omit<StorageOptions, 'jail' | 'port'> &
  NetworkingOptions &
  Readonly<{
    /** Where other hosts and gateways reach this one; 127.0.0.1 by default. */
    migrationAddress?: string;
    /** A hardware watchdog, to be fed while the host has a lease to keep. */
    watchdogDevice?: string | undefined;
    /** Whom a root agent runs QEMU as. */
    qemuUser?: string | undefined;
  }>;

export type QemuHostOptions = Omit<AssemblyOptions, 'fetchImage' | 'uploadBlob' | 'logger'> &
  Readonly<{ size: HostSize }>;

/** All of a QEMU host that needs no cluster. */
export async function assembleHost(options: AssemblyOptions): Promise<{ driver: QemuDriver; fencing?: Fencing }> {
  const { migrationAddress = '127.0.0.1', watchdogDevice, logger } = options;
  // QEMU runs in another folder, so no path may be relative.
  const [dir, sharedDir] = [resolve(options.dir), options.sharedDir && resolve(options.sharedDir)];
  const networking = new Networking({ ...options, dir });
  if (!endpointSchema.shape.address.safeParse(migrationAddress).success || /^[0.:]+$/.test(migrationAddress))
    throw new Failure(`Migrations need an address at which other hosts reach this one, not ${migrationAddress}.`);
  [QEMU, 'qemu-img'].forEach(requireProgram);
  const jail = await Jail.open(options.qemuUser, logger);
  const fencing = sharedDir ? new Fencing({ dir, sharedDir, watchdogDevice }, logger) : undefined;
  const port = new KeyedPort({ dir, address: migrationAddress, logger });
  const storageId = async (): Promise<string | undefined> => fencing?.storageId();
  const storage = await Storage.open({ ...options, dir, sharedDir, jail, port, storageId });
  const parts = { storage, networking, fencing, consoles: new ConsoleLogs(), jail, port };
  return { driver: await QemuDriver.create({ ...parts, dir, sharedDir, migrationAddress, logger }), fencing };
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
  if (options.sharedDir !== undefined) await requireSharedFolder(options.sharedDir);
  const gateway = new Client({ url, token, ca });
  const { driver, fencing } = await assembleHost({
    ...options,
    fetchImage: (from, signal) => gateway.download(from, signal),
    uploadBlob: async (bytes, signal) => (await gateway.upload(routes.uploadBlob, { signal }, bytes)).digest,
    logger: logger.child({ host: name }),
  });
  const runHook = hooksInGuests({ driver, gateway: hookGatewayOf(gateway), logger: logger.child({ host: name }) });
  return HostAgent.start({ name, size, driver, fencing, runHook, journal: journalIn(options.dir), nats, logger });
}

/** It touches no disk, and any number of them can share one connection. */
export const startSimulatedHost = (
  name: string,
  size: HostSize,
  nats: NatsConnection,
  logger: Logger,
): Promise<HostAgent> =>
  HostAgent.start({ name, size, driver: new SimDriver(), runHook: pretendHooks, journal: NO_JOURNAL, nats, logger });

/** Shuts down every guest of a host whose agent is not running, and its watchdog. Gives the number of guests. */
export async function powerOffGuests(dir: string, graceMs: number, logger: Logger, reason?: string): Promise<number> {
  // Guests that are on their way out open no ports, and begin no transfer.
  const networking = new Networking({ dir, isolateGuests: true, logger });
  const storage = {
    get disks(): never {
      throw new Failure('its host is shutting down');
    },
    hasSpaceFor: () => Promise.resolve(false),
    pathOfMemory: () => Promise.reject(new Failure('its host is shutting down')),
  };
  const guests = await shutDownGuests(
    dir,
    { storage, networking, migrationAddress: '127.0.0.1', logger },
    graceMs,
    reason,
  );
  await new WatchdogFolder(dir).disarm();
  const stuck = guests.filter((guest) => !guest.hasEnded).map(({ record }) => record.spec.name);
  if (stuck.length > 0) throw new Failure(`These guests did not die when they were killed: ${stuck.join(', ')}`);
  return guests.length;
}
