import { constants } from 'node:fs';
import { isIPv4 } from 'node:net';
import { resolve } from 'node:path';
import {
  endpointSchema,
  type GuestStatus,
  type DesiredState,
  type JobOrder,
  type Progress,
  type Run,
} from '#libs/control';
import { type Check, type HardwareOffer, type Preferences, STORAGES } from '#libs/domain';
import { Failure, hasUefi, type Logger, messageOf, requireProgram } from '#libs/runtime';
import type {
  ConsoleChunk,
  Driver,
  ExecResult,
  JobResult,
  PollAnswer,
  Script,
  StatusListener,
  Survey,
} from '../driver';
import { chooseAccelerator } from './hardware/accelerator';
import { CommandRefused } from '../../system/json-socket';
import { type Accelerator, QEMU, qemuArguments } from './hardware/command-line';
import { DiskJob } from './disk-job';
import { HostGuard } from '../../fencing';
import { files } from '../../system/files';
import { CHECK_NETWORK, isCheckAddress } from '../../network/user/forwards';
import { wireConsole } from '../../guest-channel/console-input';
import { Guest, type Surroundings } from './guest/guest';
import { Jail } from '../../system/jail';
import { TRIM_INTERVAL_MS, trimLogs } from './trim-logs';
import { Networking } from '../../network';
import { findOffer } from './hardware/host-hardware';
import { type Command, fedWith, type Spawn, spawnHeld } from '../../system/process';
import { RUN_FILES, RunFolder, type RunRecord } from '../../runs/run-folder';
import { writeSeed } from './hardware/cloud-init-seed';
import { appointStandIn } from './offline/watcher';
import { type FetchImage, Storage, type UploadBlob } from '../../storage';

export type QemuOptions = Readonly<{
  /** The host's own folder. The driver keeps `runs`, `disks`, `images` and `guard` in it. */
  dir: string;
  sharedDir?: string;
  /** A hardware watchdog, to be fed while the host has a lease to keep. */
  watchdogDevice?: string;
  /** The IPv4 address on which forwarded ports listen; 127.0.0.1 by default. */
  forwardAddress?: string;
  /** Where a migration's target listens, and so where other hosts must reach this one; 127.0.0.1 by default. */
  migrationAddress?: string;
  /** Guests can answer on forwarded TCP ports, and reach nothing. */
  isolateGuests: boolean;
  /** Whom a root agent runs QEMU as. */
  qemuUser?: string;
  /** Where DHCP servers on this host keep their leases. */
  leaseFiles?: readonly string[];
  fetchImage: FetchImage;
  uploadBlob: UploadBlob;
  logger: Logger;
}>;

type Host = Surroundings &
  Readonly<{ dir: string; sharedDir?: string; storage: Storage; networking: Networking; jail: Jail }>;

const EVICT_INTERVAL_MS = 60_000;
const FIRST_UNPRIVILEGED_PORT = 1024;
const MONITOR_TIMEOUT_MS = 20_000;

/** A guest that executes needs its saved memory no longer. */
const usesFile = ({ spec, boot }: RunRecord, id: string): boolean =>
  spec.disks.some((disk) => disk.id === id) || (!boot && spec.resume?.id === id);

const refuseUnguarded: Spawn = () => Promise.reject(new Failure('An ha guest needs a host with shared storage.'));

export class QemuDriver implements Driver {
  readonly name = 'qemu';

  private readonly guests = new Map<string, Guest>();
  private readonly jobs = new Set<DiskJob>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private handOver: (() => void) | undefined;
  private listener: StatusListener | undefined;

  private constructor(
    private readonly host: Host,
    readonly accelerator: Accelerator,
    readonly hardware: HardwareOffer,
    readonly guard: HostGuard | undefined,
  ) {}

  static async create(options: QemuOptions): Promise<QemuDriver> {
    const { forwardAddress = '127.0.0.1', migrationAddress = '127.0.0.1', fetchImage, uploadBlob, logger } = options;
    if (!isIPv4(forwardAddress))
      throw new Failure(`Forwards need an IPv4 address to listen on, not ${forwardAddress}.`);
    if (isCheckAddress(forwardAddress))
      throw new Failure(`Forwards cannot listen on ${forwardAddress}: health checks use ${CHECK_NETWORK}0.0/16.`);
    if (!endpointSchema.shape.address.safeParse(migrationAddress).success || /^[0.:]+$/.test(migrationAddress))
      throw new Failure(`Migrations need an address at which other hosts reach this one, not ${migrationAddress}.`);
    [QEMU, 'qemu-img'].forEach(requireProgram);

    // QEMU runs in another folder, so no path may be relative.
    const dir = resolve(options.dir);
    const sharedDir = options.sharedDir && resolve(options.sharedDir);
    const jail = await Jail.open(options.qemuUser, logger);
    const storage = await Storage.open({ dir, sharedDir, jail, fetchImage, uploadBlob, logger });
    const networking = new Networking({ ...options, dir });
    const host = { dir, sharedDir, forwardAddress, migrationAddress, storage, networking, jail, logger };
    const { watchdogDevice } = options;
    const guard = sharedDir ? await HostGuard.create({ dir, sharedDir, watchdogDevice }, logger) : undefined;
    const accelerator = await chooseAccelerator(dir, jail, logger);
    return new QemuDriver(host, accelerator, await findOffer(accelerator, jail), guard);
  }

  /** Forwards that listen on every address are reached at the one that other hosts use. */
  get forwardAddress(): string | undefined {
    const { forwardAddress, migrationAddress } = this.host;
    return [forwardAddress, migrationAddress].find((address) => isIPv4(address) && address !== '0.0.0.0');
  }

  async open(listener: StatusListener): Promise<readonly (Run & { status: GuestStatus })[]> {
    this.handOver = await appointStandIn(this.host).catch((error: unknown) => {
      this.host.logger.warn({ cause: messageOf(error) }, 'cannot appoint a stand-in');
      return undefined;
    });
    const folders = await RunFolder.findAll(this.host.dir, this.host.logger);
    const guests = folders.map((folder) => this.track(folder));
    await Promise.all(guests.map((guest) => guest.reattach()));
    this.listener = listener;
    for (const storage of STORAGES)
      this.repeat(`trim the ${storage} logs`, TRIM_INTERVAL_MS, () => this.trimLogs(storage));
    this.repeat('evict images', EVICT_INTERVAL_MS, () => this.host.storage.evict(this.liveRuns()));
    return guests.map(({ record, status }) => ({ ...record, status }));
  }

  async close(): Promise<void> {
    this.listener = undefined;
    this.timers.forEach((timer) => clearTimeout(timer));
    await Promise.all([...[...this.guests.values()].map((guest) => guest.release()), this.host.storage.letGo()]);
    this.host.networking.close();
    this.handOver?.();
  }

  async survey(): Promise<Survey> {
    const { storage, networking, sharedDir } = this.host;
    const [network, space] = await Promise.all([networking.survey(), storage.free()]);
    const features = [
      ...['migration', 'jobs'],
      ...(sharedDir ? ['shared-storage'] : []),
      ...(hasUefi() ? ['uefi'] : []),
      ...network.features,
    ];
    return { features, bridges: network.bridges, ...space, storageFault: storage.sharedFault };
  }

  start(run: Run): void {
    if (this.guests.has(run.run)) return;
    const folder = RunFolder.for(this.host.dir, run);
    const spawn = run.spec.ha ? (this.guard?.spawner() ?? refuseUnguarded) : spawnHeld;
    this.track(folder).start((signal) => this.prepare(run, folder, signal), spawn);
  }

  steer(run: string, desired: DesiredState): void {
    const guest = this.guests.get(run);
    if (guest && !guest.hasEnded) guest.steer(desired);
  }

  keep(run: string, preferences: Preferences): void {
    this.guests.get(run)?.note({ preferences });
  }

  async forget(run: string): Promise<void> {
    const guest = this.guests.get(run);
    if (!guest) return;
    if (!guest.hasEnded) throw new Failure(`The run ${run} has not ended.`);
    await guest.folder.remove();
    this.guests.delete(run);
  }

  async purge(disk: string): Promise<void> {
    const user = this.liveRuns().find((record) => usesFile(record, disk));
    if (user) throw new Failure(`The disk ${disk} is in use by the run ${user.run}.`);
    await this.host.storage.purge(disk);
  }

  async runJob(order: JobOrder, signal: AbortSignal): Promise<JobResult> {
    const root = order.disks[0]?.id;
    const guest = this.liveGuests().find(({ record }) => record.spec.disks.some(({ id }) => id === root));
    const job = new DiskJob(order, this.host.storage, guest);
    this.jobs.add(job);
    return job.run(signal).finally(() => this.jobs.delete(job));
  }

  progress(): (Progress & { id: string })[] {
    const ofRuns = this.liveGuests().map(({ record: { run, spec, process }, progress }) => ({
      id: run,
      progress: process ? progress : this.host.storage.progressOn(spec.disks),
    }));
    const ofJobs = [...this.jobs].map(({ order, progress }) => ({ id: order.job, progress }));
    return [...ofRuns, ...ofJobs].flatMap(({ id, progress }) => (progress ? { id, ...progress } : []));
  }

  async poll(run: string, timeoutMs: number): Promise<PollAnswer> {
    const guest = this.liveGuest(run);
    try {
      const addresses = await guest.agent.addresses(timeoutMs);
      return { status: guest.status.state, addresses, agentStarted: true };
    } catch (error) {
      // An agent that has fallen silent is an error to show, not a reason to replace what it said.
      if (guest.agent.hasAnswered) throw error;
      const addresses = await this.host.networking.leases(guest.record);
      if (addresses.length === 0) throw error;
      // That its QEMU runs, and that it was given an address, does not show that it ever booted.
      return { status: 'unknown', addresses, agentStarted: false };
    }
  }

  async exec(run: string, command: readonly string[], timeoutMs: number): Promise<ExecResult> {
    return this.liveGuest(run).agent.exec(command, timeoutMs);
  }

  async runScript(run: string, script: Script, timeoutMs: number): Promise<ExecResult> {
    return this.liveGuest(run).agent.runScript(script, timeoutMs);
  }

  async check(run: string, check: Check, timeoutMs: number): Promise<void> {
    if (check.kind !== 'exec') return this.liveGuest(run).checker.check(check, timeoutMs);
    const { exitCode } = await this.exec(run, check.command, timeoutMs);
    if (exitCode !== 0) throw new Failure(`the command exited ${exitCode}`);
  }

  async monitor(run: string, execute: string, args: Readonly<Record<string, unknown>>): Promise<unknown> {
    const { monitor } = this.liveGuest(run);
    return monitor.call(execute, args, MONITOR_TIMEOUT_MS).catch((error: unknown) => {
      const what = error instanceof CommandRefused ? 'QEMU refused' : 'The outcome is unknown';
      throw new Failure(`${what}: ${messageOf(error)}`);
    });
  }

  consoleLog(disk: string): Promise<Buffer> {
    return this.host.storage.consoleLog(disk);
  }

  async readConsole(run: string, cursor: string | null, waitMs: number): Promise<ConsoleChunk> {
    return this.host.storage.readConsole(this.liveGuest(run).record, cursor, waitMs);
  }

  writeConsole(run: string, input: Buffer, viewer?: string): void {
    this.liveGuest(run).console.write(input, viewer);
  }

  private track(folder: RunFolder): Guest {
    const { run } = folder.record;
    const guest = new Guest(folder, this.host);
    guest.onChange = (status) => this.listener?.(run, status);
    this.guests.set(run, guest);
    return guest;
  }

  private liveGuest(run: string): Guest {
    const guest = this.guests.get(run);
    if (!guest) throw new Failure('The guest is not on this host.');
    if (guest.hasEnded) throw new Failure('The guest has stopped.');
    return guest;
  }

  private liveGuests(): Guest[] {
    return [...this.guests.values()].filter((guest) => !guest.hasEnded);
  }

  private liveRuns(): RunRecord[] {
    return this.liveGuests().map(({ record }) => record);
  }

  private async prepare(run: Run, folder: RunFolder, signal: AbortSignal): Promise<Command> {
    const { storage, networking, jail } = this.host;
    const cell = jail.cell();
    const input = await this.savedMemoryOf(run);
    const { args: disks, consoleLog } = await storage.prepare(run, signal, cell.file);
    await writeSeed(folder.file('seed'), run);
    const nics = await networking.prepare(run, cell);
    await wireConsole(folder, cell);
    const sockets = { monitor: cell.socket(RUN_FILES.monitor), guestAgent: cell.socket(RUN_FILES.guestAgent) };
    const args = qemuArguments(run.spec, { disks, nics, consoleLog, sockets }, this.accelerator);
    const lowPorts = run.spec.forwards.some(({ hostPort }) => hostPort !== null && hostPort < FIRST_UNPRIVILEGED_PORT);
    const command = cell.command(QEMU, args, { folder: true, kvm: this.accelerator === 'kvm', lowPorts });
    return input === undefined ? command : fedWith(input, command);
  }

  private async savedMemoryOf({ spec }: Run): Promise<string | undefined> {
    if (!spec.resume || spec.incoming) return undefined;
    const path = await this.host.storage.pathOfMemory(spec.resume);
    await files.access(path, constants.R_OK).catch((error: unknown) => {
      throw new Failure(`Cannot read its saved memory: ${messageOf(error)}`);
    });
    return path;
  }

  /** Each round is timed from the end of the last, so that rounds cannot pile up on storage that hangs. */
  private repeat(chore: string, intervalMs: number, work: () => Promise<void>): void {
    if (!this.listener) return;
    const round = (): void =>
      void work()
        .catch((error: unknown) => this.host.logger.warn({ cause: messageOf(error) }, `cannot ${chore}`))
        .then(() => this.repeat(chore, intervalMs, work));
    this.timers.set(chore, setTimeout(round, intervalMs));
  }

  private trimLogs(storage: (typeof STORAGES)[number]): Promise<void> {
    const runs = this.liveGuests().map(({ folder }) => folder);
    return trimLogs(this.host, this.host.storage.consoles, runs, storage);
  }
}
