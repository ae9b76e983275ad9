import { isIPv4 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type DesiredState,
  type DiskRef,
  type Feed,
  type FoundDisk,
  type GuestStatus,
  idOfPurge,
  type JobOrder,
  type OpenStreamAnswer,
  type Orders,
  type Progress,
  type Run,
  type StateFiles,
  type StreamPurpose,
} from '#libs/control';
import { type Check, endsRun, type HardwareOffer, LIVE_FEATURE, type Preferences } from '#libs/domain';
import { chooseAccelerator } from '#libs/jail';
import { Failure, logFailure, messageOf, repeat } from '#libs/runtime';
import type { Fencing } from '../../fencing';
import type { ExecResult, Script } from '../../guest-channel';
import { RunFolder } from '../../runs/run-folder';
import type { RunRecord } from '../../runs/run-record';
import type { DiskPage } from '../../storage';
import { CommandRefused } from '../../system/json-socket';
import type { KeyedPort } from '../../system/keyed-port';
import { type Spawn, spawnHeld } from '../../system/process';
import { StreamServer } from '../../system/stream-server';
import type { Driver, JobResult, PollAnswer, StatusListener, Survey } from '../driver';
import { ExportJobs, isExport } from './backups/export-jobs';
import { DiskJob, guestOf } from './disk-job';
import { requireFilled } from './guest/filling';
import { Guest, type GuestHost } from './guest/guest';
import { type LaunchParts, prepareLaunch } from './guest/launch';
import { powerOff } from './guest/power-off';
import type { Accelerator } from './hardware/command-line';
import { firmwareFeatures } from './hardware/host-features';
import { findHostHardware } from './hardware/host-hardware';
import { startOfflineWatcher } from './offline/watcher';
import { handleStream } from './streams';
import { type HostFolders, LogTrimmer, TRIM_INTERVAL_MS } from './trim-logs';

type Host = GuestHost &
  LaunchParts &
  HostFolders &
  Readonly<{ fencing: Pick<Fencing, 'spawner'> | undefined; port: KeyedPort }>;

const EVICT_INTERVAL_MS = 60_000;
const MONITOR_TIMEOUT_MS = 20_000;
/** A worker may hear of a run a moment before its host does. */
const NEW_RUN_MS = 2000;
const NEW_RUN_LOOK_MS = 20;

/** A guest that executes needs its saved memory no longer. */
const usesFile = ({ spec, boot }: RunRecord, id: string): boolean =>
  spec.disks.some((disk) => disk.id === id) || (!boot && spec.resume?.id === id);

const refuseWithoutLease: Spawn = () => Promise.reject(new Failure('An ha guest needs a host with shared storage.'));

export class QemuDriver implements Driver {
  readonly name = 'qemu';
  readonly exports = new ExportJobs(this.host);

  private readonly guests = new Map<string, Guest>();
  private readonly streams = new StreamServer(this.host.port);
  private readonly jobs = new Set<DiskJob>();
  private stopTimers: (() => void)[] = [];
  private handOver: (() => void) | undefined;
  private listener: StatusListener | undefined;
  private isPoweringOff = false;

  private constructor(
    private readonly host: Host,
    readonly accelerator: Accelerator,
    readonly hardware: HardwareOffer,
  ) {}

  static async create(host: Host): Promise<QemuDriver> {
    const accelerator = await chooseAccelerator(host.dir, host.jail, host.logger);
    return new QemuDriver(host, accelerator, await findHostHardware(accelerator, host.jail));
  }

  /** Forwards that listen on every address are reached at the one that other hosts use. */
  get forwardAddress(): string | undefined {
    const { networking, migrationAddress } = this.host;
    return [networking.forwardAddress, migrationAddress].find((address) => isIPv4(address) && address !== '0.0.0.0');
  }

  async open(listener: StatusListener): Promise<readonly (Run & { status: GuestStatus })[]> {
    const { dir, storage, logger } = this.host;
    const warn = logFailure(logger, 'cannot start the process that watches guests while no agent runs');
    this.handOver = await startOfflineWatcher(this.host).catch(warn);
    await this.exports.prepare().catch(logFailure(logger, 'cannot clear away what backups have left'));
    const folders = await RunFolder.findAll(dir, logger);
    const guests = folders.map((folder) => this.track(folder));
    await Promise.all(guests.map((guest) => guest.reattach()));
    this.listener = listener;
    const trimmer = new LogTrimmer(this.host, this.host.consoles, logger);
    this.stopTimers = [
      repeat('trim the logs', TRIM_INTERVAL_MS, logger, () =>
        trimmer.trim(this.liveGuests().map(({ folder }) => folder)),
      ),
      repeat('evict images', EVICT_INTERVAL_MS, logger, () => storage.evict(this.liveRuns())),
    ];
    return guests.map(({ record, status }) => ({ ...record, status }));
  }

  async close(): Promise<void> {
    this.listener = undefined;
    for (const stop of this.stopTimers) stop();
    const closing = Promise.all([this.exports.close(), this.host.port.close()]);
    await Promise.all([...[...this.guests.values()].map((guest) => guest.release()), this.host.storage.close()]);
    await closing;
    this.host.networking.close();
    this.handOver?.();
  }

  async survey(): Promise<Survey> {
    const { storage, networking, sharedDir } = this.host;
    const [network, space] = await Promise.all([networking.survey(), storage.survey()]);
    const features = [
      ...['migration', 'jobs', 'volumes', 'instant-restore', 'backups', 'imports', 'cdroms'],
      LIVE_FEATURE,
      ...(sharedDir ? ['shared-storage'] : []),
      ...firmwareFeatures(),
      ...network.features,
    ];
    return { features, bridges: network.bridges, ...space };
  }

  provide(orders: Pick<Orders, 'pools' | 'offers'>): Promise<boolean> {
    return this.host.storage.obey(orders);
  }

  start(run: Run): void {
    if (this.guests.has(run.run)) return;
    const folder = RunFolder.for(this.host.dir, run);
    const spawn = run.spec.ha ? (this.host.fencing?.spawner() ?? refuseWithoutLease) : spawnHeld;
    const guest = this.track(folder);
    guest.start({
      prepare: (signal) => prepareLaunch(this.host, this, guest, signal),
      unprepare: () => this.host.networking.release(run),
      spawn,
      awaitUnlocked: (signal, onLocked) => this.host.storage.awaitUnlocked(run.spec, signal, onLocked),
    });
    if (this.isPoweringOff) void powerOff([guest], 0);
  }

  async powerOff(graceMs: number): Promise<number> {
    this.isPoweringOff = true;
    const guests = this.liveGuests();
    const count = guests.filter(({ record }) => !record.end).length;
    await powerOff(guests, graceMs);
    return count;
  }

  steer(run: string, desired: DesiredState): void {
    const guest = this.guests.get(run);
    if (this.isPoweringOff && desired.want !== 'gone') return;
    if (guest && !guest.hasEnded) guest.steer(desired);
  }

  keep(run: string, preferences: Preferences): void {
    this.guests.get(run)?.note({ preferences });
  }

  hearOrders(): void {
    for (const guest of this.guests.values()) guest.hearOrders();
  }

  async forget(run: string): Promise<void> {
    const guest = this.guests.get(run);
    if (!guest) return;
    if (!guest.hasEnded) throw new Failure(`The run ${run} has not ended.`);
    await guest.folder.remove();
    this.guests.delete(run);
  }

  async purge(purge: string): Promise<void> {
    const disk = idOfPurge(purge);
    const user = this.liveRuns().find((record) => usesFile(record, disk));
    if (user) throw new Failure(`The disk ${disk} is in use by the run ${user.run}.`);
    await this.host.storage.purge(purge);
  }

  listDisks(storage: string, after?: string): Promise<DiskPage> {
    return this.host.storage.listDisks(storage, after);
  }

  describeDisks(disks: readonly DiskRef[]): Promise<FoundDisk[]> {
    return this.host.storage.describeDisks(disks);
  }

  async runJob(order: JobOrder, signal: AbortSignal): Promise<JobResult> {
    if (order.import) return { digests: [], ...(await this.host.storage.imports.run(order, order.import, signal)) };
    const guest = guestOf(order, this.liveGuests());
    if (guest) requireFilled(guest.record);
    if (isExport(order)) return this.exports.run(order, guest, signal);
    const job = new DiskJob(order, this.host.storage, guest, signal);
    this.jobs.add(job);
    return job.run().finally(() => this.jobs.delete(job));
  }

  async openFeed(run: string, disk: string, files: StateFiles): Promise<Feed | null> {
    const untilMs = performance.now() + NEW_RUN_MS;
    while (!this.guests.has(run) && performance.now() < untilMs) await sleep(NEW_RUN_LOOK_MS);
    return this.guests.get(run)?.filling.openFeed(disk, files) ?? null;
  }

  progress(): (Progress & { id: string })[] {
    const ofRuns = this.liveGuests().map(({ record: { run, spec, process }, progress }) => ({
      id: run,
      progress: process ? progress : this.host.storage.progressOn(spec.disks, spec.cdroms),
    }));
    const ofJobs = [...this.jobs].map(({ order, progress }) => ({ id: order.job, progress }));
    const ofImports = this.host.storage.imports.progress().map((progress) => ({ id: progress.id, progress }));
    return [...ofRuns, ...ofJobs, ...ofImports, ...this.exports.progress()].flatMap(({ id, progress }) =>
      progress ? { id, ...progress } : [],
    );
  }

  async poll(run: string, timeoutMs: number): Promise<PollAnswer> {
    const guest = this.liveGuest(run);
    const answer = await guest.channel.addresses(timeoutMs);
    // That its QEMU runs, and that it was given an address, does not show that it ever booted.
    return { status: answer.agentStarted ? guest.status.state : 'unknown', ...answer };
  }

  async exec(run: string, command: readonly string[], timeoutMs: number): Promise<ExecResult> {
    return this.liveGuest(run).channel.agent.exec(command, timeoutMs);
  }

  async runScript(run: string, script: Script, timeoutMs: number): Promise<ExecResult> {
    return this.liveGuest(run).channel.agent.runScript(script, timeoutMs);
  }

  async check(run: string, check: Check, timeoutMs: number): Promise<void> {
    return this.liveGuest(run).channel.check(check, timeoutMs);
  }

  async monitor(run: string, execute: string, args: Readonly<Record<string, unknown>>): Promise<unknown> {
    const { monitor } = this.liveGuest(run);
    return monitor.call(execute, args, MONITOR_TIMEOUT_MS).catch((error: unknown) => {
      const what = error instanceof CommandRefused ? 'QEMU refused' : 'The outcome is unknown';
      throw new Failure(`${what}: ${messageOf(error)}`);
    });
  }

  async consoleLog(disk: string): Promise<Buffer> {
    const log = await this.host.storage.findConsoleLog(disk);
    return log === undefined ? Buffer.alloc(0) : this.host.consoles.newest(log);
  }

  openStream(purpose: StreamPurpose, near?: readonly string[]): Promise<OpenStreamAnswer> {
    const parts = { guest: (run: string) => this.liveGuest(run), host: this.host };
    const run = 'run' in purpose ? purpose.run : undefined;
    return this.streams.offer(run, (stream) => handleStream(purpose, stream, parts), near);
  }

  private track(folder: RunFolder): Guest {
    const { run } = folder.record;
    const guest = new Guest(folder, this.host);
    guest.onChange = (status) => {
      // A guest that is powering off executes here, so a late `sent` must not let a migration's target take over.
      if (!this.isPoweringOff || endsRun(status)) this.listener?.(run, status);
    };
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
}
