// Looks after one run, from its launch or its rediscovery until its process is gone.
//
// One loop lets the reconciler take a step, or ends the process. Only /proc decides that a run has ended. A monitor
// that fails or stays silent is tried again, and holds up no other guest.
import { isDeepStrictEqual } from 'node:util';
import type { DesiredState, GuestStatus, Progress } from '#libs/control';
import { endsRun } from '#libs/domain';
import {
  Alarm,
  isAlive,
  logFailure,
  type Logger,
  messageOf,
  type ProcessId,
  sendSignal,
  unlessAborted,
  waitAtMost,
} from '#libs/runtime';
import { GuestChannel } from '../../../guest-channel';
import { GuestNetwork, type Networking } from '../../../network';
import type { RunFolder } from '../../../runs/run-folder';
import { type End, type RecordChange, type RunRecord, withEveryNic } from '../../../runs/run-record';
import { bytesMovedBy, type HeldProcess } from '../../../system/process';
import { GuestDisks } from '../disks/guest-disks';
import { LiveChanges } from '../live/changes';
import { Monitor } from '../monitor';
import { GuestTpm } from '../tpm/guest-tpm';
import { unexpectedEnd, wasLockedOut } from './exit-reason';
import { Filling } from './filling';
import { Launcher, type LaunchSteps } from './launcher';
import { PassedFiles } from './passed-files';
import type { QemuProcess } from './qemu-process';
import { GuestReconciler, type ReconcilerStorage, TICK_MS } from './reconciler';

/** SIGTERM lets QEMU flush what it knows of its disks. */
const TERM_GRACE_MS = 2000;
/** It stores checkpoints only as it ends, and without them the next backup reads every disk whole. */
const CHECKPOINTS_GRACE_MS = 15_000;
/** How long a frozen guest can delay the agent's start. */
const FIRST_LOOK_MS = 2000;
/** How long storage that hangs can delay the news of a run's end. */
const CLEAN_UP_MS = 10_000;
/** A QEMU that has fallen silent, and is still there after this long, is only stuck. */
const EXIT_MS = 5000;
/** How long a guest that is to shut down is given, while no worker serves the disk that it would need for that. */
const STALLED_SHUTDOWN_MS = 10_000;

/** What a guest needs of its host. */
export type GuestHost = Readonly<{
  migrationAddress: string;
  storage: ReconcilerStorage;
  networking: Networking;
  logger: Logger;
}>;

export class Guest {
  readonly monitor: Monitor;
  readonly channel: GuestChannel;
  readonly disks: GuestDisks;
  readonly filling: Filling;
  onChange: (status: GuestStatus) => void = () => undefined;

  status: GuestStatus;
  /** Settles when the run has ended, or has been released. */
  finished = Promise.resolve();
  private readonly reconciler: GuestReconciler;
  private readonly logger = this.host.logger.child({ run: this.folder.record.run });
  private readonly alarm = new Alarm();
  private readonly ending = new AbortController();
  /** A run that was found has none. It is not launched again, since the lease that it began under may be gone. */
  private launcher: Launcher | undefined;
  private child: HeldProcess | undefined;
  private desired: DesiredState | undefined;
  private killedAtMs: number | undefined;
  private stalledShutdownAtMs: number | undefined;
  private released = false;
  private isFailing = false;

  constructor(
    readonly folder: RunFolder,
    private readonly host: GuestHost,
  ) {
    this.monitor = new Monitor(folder.path, (event, data) => {
      this.reconciler.onEvent(event);
      this.disks.drives.onEvent(event, data);
      // After a power-off QEMU waits for the reads of its copy, and would say no more if those were stalled.
      if (event === 'SHUTDOWN' && this.filling.isUnderWay) this.kill();
      this.alarm.ring();
    });
    const wake = (): void => this.alarm.ring();
    const network = new GuestNetwork(host.networking, folder, this.monitor, wake);
    this.channel = new GuestChannel(folder, network);
    const qemu: QemuProcess = {
      folder,
      monitor: this.monitor,
      channel: this.channel,
      network,
      tpm: new GuestTpm(folder, wake),
      desired: () => this.desired,
      wake,
      note: (change) => this.note(change),
      unlessEnding: (work) => unlessAborted(this.ending.signal, work),
    };
    this.disks = new GuestDisks(qemu, host.storage, new PassedFiles(this.monitor));
    this.filling = new Filling(this.disks, { address: host.migrationAddress, logger: this.logger });
    this.reconciler = new GuestReconciler(
      qemu,
      this.disks,
      new LiveChanges(this.disks, this.logger),
      this.filling,
      host.storage,
      host.migrationAddress,
    );
    this.status = this.reconciler.status;
  }

  get record(): RunRecord {
    return this.folder.record;
  }

  get hasEnded(): boolean {
    return endsRun(this.status);
  }

  /** Its memory is on its way out, or has gone. */
  get isLeaving(): boolean {
    return this.reconciler.outgoing.isUnderWay;
  }

  /** How far its memory is on its way in or out, its disks are restored, or a new disc is fetched. */
  get progress(): Progress | undefined {
    const { spec, boot, process, awaitsLock } = this.record;
    if (this.filling.isUnderWay) return this.filling.progress;
    if (boot || awaitsLock || !spec.resume || spec.incoming)
      return this.disks.drives.progress ?? this.reconciler.outgoing.work;
    return { doing: 'loading its memory', doneBytes: bytesMovedBy(process?.pid), totalBytes: null };
  }

  start(steps: LaunchSteps): void {
    this.launcher = new Launcher(this.folder, steps, this.ending.signal, (awaitsLock) => {
      this.note({ awaitsLock });
      this.report(this.reconciler.status);
    });
    this.finished = this.launch(this.launcher).then(() => this.watch());
  }

  /** Takes over from an earlier agent, and waits briefly to learn what happened since. */
  async reattach(): Promise<void> {
    this.folder.mend().catch(logFailure(this.logger, 'cannot mend the record of a run', 'error'));
    // Nothing says what to wait for, or whether it may execute.
    if (this.record.salvaged && !this.record.boot)
      this.kill({ state: 'failed', reason: 'its record on its host was damaged while it started', booted: false });
    // Its saved memory is the guest now, so no order can bring this process back.
    if (this.record.end?.state === 'suspended') this.killedAtMs = performance.now();
    const firstLook = new Promise<void>((resolve) => {
      this.finished = this.watch(resolve);
    });
    await waitAtMost(FIRST_LOOK_MS, Promise.race([firstLook, this.finished]));
  }

  steer(desired: DesiredState): void {
    this.desired = desired;
    const { spec, awaitsLock } = this.record;
    const hasNothingToLose = spec.incoming ? desired.hold === true : (awaitsLock ?? !this.folder.hasExecuted);
    if (desired.want === 'gone' || (desired.want === 'shutdown' && hasNothingToLose)) this.kill();
    else this.alarm.ring();
  }

  hearOrders(): void {
    if (this.reconciler.crashes.hearOrders()) this.alarm.ring();
  }

  /** Whatever else was ordered is dropped. The rules for its network stay. */
  pressPowerButton(): void {
    this.steer({ want: 'shutdown', exposure: this.desired?.exposure, allowHost: this.desired?.allowHost });
  }

  kill(end: End = { state: 'exited' }): void {
    this.expectEnd(end);
    this.killedAtMs ??= performance.now();
    this.interrupt();
  }

  /** Whether the run has ended. If it is ending, this waits for that. */
  async isOver(): Promise<boolean> {
    const state = await this.monitor.state().catch(() => 'quitting');
    if (state === 'quitting' || state === 'shutdown') await waitAtMost(EXIT_MS, this.finished);
    if (this.monitor.isClosed) await this.finished;
    return this.hasEnded;
  }

  /** Fixes what the end of the run will be reported as. The first call decides. */
  expectEnd(end: End): void {
    if (!this.record.end) this.note({ end });
  }

  /** Stops looking after the guest, which runs on. */
  async release(): Promise<void> {
    this.released = true;
    this.interrupt();
    await this.finished;
    await this.filling.close();
    await this.reconciler.outgoing.release();
    this.channel.close('The agent of this host is stopping.');
    await this.folder.flushed();
  }

  /** A full disk must not keep a guest from being steered or killed, or its end from being told. */
  note(change: RecordChange): void {
    this.folder.update(change).catch(logFailure(this.logger, 'cannot update the record of a run', 'error'));
  }

  private interrupt(): void {
    this.ending.abort();
    this.monitor.close();
    this.alarm.ring();
  }

  private async launch(launcher: Launcher): Promise<void> {
    const { signal } = this.ending;
    try {
      this.child = undefined;
      this.child = await launcher.spawn();
      void this.child.ended?.then(() => this.alarm.ring());
      await this.folder.update({ process: this.child.id, watchdog: this.child.watchdog });
      signal.throwIfAborted();
      this.child.release();
    } catch (error) {
      this.child?.cancel();
      if (!signal.aborted) this.expectEnd({ state: 'failed', reason: messageOf(error), booted: false });
    }
  }

  private async watch(onSeen?: () => void): Promise<void> {
    while (!this.released) {
      try {
        const { process } = this.record;
        if (!process || !isAlive(process)) {
          if (this.launcher && (await wasLockedOut(this.folder))) {
            await this.launch(this.launcher);
            continue;
          }
          await this.finish();
          return;
        }
        await (this.killedAtMs === undefined ? this.advance() : this.terminate(process, this.killedAtMs));
        this.isFailing = false;
        if (this.killedAtMs === undefined) onSeen?.();
      } catch (error) {
        this.logStepError(messageOf(error));
      }
      await this.alarm.sleep(this.killedAtMs === undefined ? this.reconciler.tickMs : TICK_MS.busy);
    }
  }

  private async advance(): Promise<void> {
    if (this.cannotShutDown()) {
      this.kill();
      return;
    }
    this.filling.advance();
    const publish = (): void => this.report(this.reconciler.status);
    const end = await this.reconciler.step(publish);
    // A step that the agent's stop cut short has not failed: the next agent takes it again.
    if (this.released) return;
    if (end) this.kill(end);
    else publish();
  }

  private cannotShutDown(): boolean {
    const isStuck = this.desired?.want === 'shutdown' && this.filling.isStalled;
    this.stalledShutdownAtMs = isStuck ? (this.stalledShutdownAtMs ?? performance.now()) : undefined;
    return performance.now() - (this.stalledShutdownAtMs ?? Infinity) > STALLED_SHUTDOWN_MS;
  }

  private async terminate(process: ProcessId, killedAtMs: number): Promise<void> {
    await waitAtMost(TERM_GRACE_MS, this.folder.flushed());
    const graceMs = this.disks.hasCheckpoints ? CHECKPOINTS_GRACE_MS : TERM_GRACE_MS;
    sendSignal(process, performance.now() - killedAtMs < graceMs ? 'SIGTERM' : 'SIGKILL');
  }

  private async finish(): Promise<void> {
    const unexpected = await unexpectedEnd(this.folder, await this.child?.ended);
    this.expectEnd(unexpected);
    this.monitor.close();
    this.channel.close('The guest has stopped.');
    const cleanUps = [
      this.filling.close(),
      this.reconciler.outgoing.abandon(),
      this.host.networking.release(withEveryNic(this.record)),
    ];
    const warn = logFailure(this.logger, 'cannot clean up after a run');
    await waitAtMost(CLEAN_UP_MS, Promise.all(cleanUps.map((work) => work.catch(warn))));
    await this.folder.flushed();
    const end = this.record.end ?? unexpected;
    // Saved memory must not be loaded again if the guest has executed since, however briefly.
    this.report(end.state === 'exited' && this.record.spec.resume ? { ...end, booted: unexpected.booted } : end);
  }

  private report(status: GuestStatus): void {
    if (isDeepStrictEqual(status, this.status)) return;
    this.status = status;
    this.onChange(status);
  }

  /** Logs the first of a series. The monitor is expected to be absent while QEMU is coming or going. */
  private logStepError(cause: string): void {
    if (this.isFailing || this.released) return;
    this.isFailing = true;
    const isExpected = this.killedAtMs !== undefined || !this.folder.hasExecuted;
    this.logger[isExpected ? 'debug' : 'warn']({ cause }, 'cannot steer a guest; trying again');
  }
}
