// Compares what is wanted of a live QEMU with what it says, and takes the next step. All that it needs to know is in
// QEMU or on record, so a new agent carries on wherever the last one died.
import { isDeepStrictEqual } from 'node:util';
import type { DesiredState, GuestStatus } from '#libs/control';
import { Failure } from '#libs/runtime';
import type { End, RunRecord } from '../../../runs/run-record';
import type { Storage } from '../../../storage';
import { ejectionsOf } from '../cdroms/drives';
import { clientsOf } from '../disks/clients';
import type { GuestDisks } from '../disks/guest-disks';
import type { LiveChanges } from '../live/changes';
import { OutgoingTransfer } from '../migration/outgoing-transfer';
import { CrashHandler, isBackingOff, rebootsAfter } from './crashes';
import type { Filling } from './filling';
import { type QemuProcess, shouldBePaused } from './qemu-process';
import { Startup } from './startup';

/** QEMU's events wake the loop, so these are only for what has none. */
export const TICK_MS = {
  steady: 1000,
  /** While another process has the lock on a disk. */
  locked: 500,
  /** While a port is awaited, or a transfer is being undone. */
  eager: 200,
  /** While QEMU is coming or going. */
  busy: 40,
} as const;

/** How often the power button is pressed, as a guest that is still booting misses it, and a full disk is tried. */
const RETRY_INTERVAL_MS = 900;

const REASON_BY_PAUSE: Readonly<Partial<Record<NonNullable<RunRecord['pause']>, string>>> = {
  'disk-full': 'its disk is full; it goes on once there is space',
  asleep: 'the guest put itself to sleep, and is being woken',
};

const STORAGE_FAILS =
  'its disk is full, or its storage fails reads or writes; it goes on once they succeed. ' +
  'If its host has lost the NFS lock on the disk, they never will, and it needs a restart';

function reasonForPause({ pause, spec }: RunRecord): string | undefined {
  const mayBeShared = spec.disks.some(({ storage }) => storage !== 'local');
  return pause === 'disk-full' && mayBeShared ? STORAGE_FAILS : pause && REASON_BY_PAUSE[pause];
}

/** The states in which QEMU lives on though its guest is over. */
const END_BY_QEMU_STATE: Readonly<Partial<Record<string, End>>> = {
  shutdown: { state: 'exited' },
  'internal-error': { state: 'failed', reason: 'QEMU stopped the guest after an internal error', booted: true },
};

/** A local disk stops a guest only when it is full, and a shared one at any failed read or write. */
const PAUSE_BY_QEMU_STATE: Readonly<Partial<Record<string, RunRecord['pause']>>> = {
  paused: 'ordered',
  'io-error': 'disk-full',
  suspended: 'asleep',
};

export type ReconcilerStorage = Pick<Storage, 'disks' | 'hasSpaceFor' | 'pathOfMemory'>;

export class GuestReconciler {
  readonly outgoing = new OutgoingTransfer(this.qemu, (file) => this.storage.pathOfMemory(file));
  readonly crashes = new CrashHandler(this.qemu.folder, this.qemu.monitor);
  private readonly startup: Startup;
  private readonly firstSpec = this.record.spec;
  private retriedAtMs = -Infinity;

  constructor(
    private readonly qemu: QemuProcess,
    private readonly disks: GuestDisks,
    private readonly changes: LiveChanges,
    private readonly filling: Pick<Filling, 'isStalled'>,
    private readonly storage: ReconcilerStorage,
    migrationAddress: string,
  ) {
    this.startup = new Startup(qemu, storage, migrationAddress);
  }

  get status(): GuestStatus {
    const { boot, pause, spec, filled, changed } = this.record;
    const clients = clientsOf(this.record);
    if (!boot) return { ...this.startup.status, ...(clients.length > 0 && { clients }) };
    const transfer = this.outgoing.report;
    const ejected = ejectionsOf(this.record);
    const reason = reasonForPause(this.record) ?? this.qemu.tpm.problem ?? this.qemu.network.problem;
    return {
      state: pause ? 'paused' : 'running',
      forwards: boot.forwards,
      ...(reason !== undefined && { reason }),
      ...(transfer && { transfer }),
      ...(filled && { filled }),
      ...(changed && { changed }),
      ...(this.record.reboots && { reboots: { crash: this.record.reboots.crash, count: this.record.reboots.count } }),
      ...(ejected.length > 0 && { ejected }),
      ...(this.record.clients && { clients }),
      ...(spec !== this.firstSpec && { spec }),
    };
  }

  get tickMs(): number {
    const { boot, listening, awaitsLock } = this.record;
    if (awaitsLock) return TICK_MS.locked;
    if (!boot) return listening ? TICK_MS.eager : TICK_MS.busy;
    return this.outgoing.isUndoing || this.awaitsPorts ? TICK_MS.eager : TICK_MS.steady;
  }

  /** Takes an event of QEMU's. A guest's clock stands still whenever the guest does, whatever the cause. */
  onEvent(event: string): void {
    const { boot, spec } = this.record;
    if (event === 'RESUME' && (boot ?? spec.resume ?? spec.incoming)) void this.qemu.channel.agent.setTime();
    if (event === 'RESET') this.qemu.channel.agent.noteReset();
    // Its crash kernel saves a dump, and then reboots it. A guest can say so at will, and each time would be an event.
    if (event === 'GUEST_CRASHLOADED' && !isBackingOff(this.record, Date.now()))
      this.qemu.note({ reboots: rebootsAfter(this.record, 'panic', Date.now()) });
    this.outgoing.onEvent(event);
    this.disks.onEvent(event);
    this.changes.onEvent(event);
  }

  /** Gives how the run ends, if its process is to be ended. `publish` tells of news that should not wait for the step. */
  step(publish: () => void): Promise<End | undefined> {
    return this.disks.inTurn(() => this.stepInTurn(publish));
  }

  private async stepInTurn(publish: () => void): Promise<End | undefined> {
    await this.disks.endInterlude();
    const state = await this.qemu.monitor.state();
    if (state === 'quitting') return undefined;
    const end = END_BY_QEMU_STATE[state];
    if (end) return end;
    if (this.crashes.holds(state)) return this.crashes.step(state, this.qemu.desired());
    if (state === 'running') void this.qemu.channel.agent.thawIfMarked();
    if (!this.record.boot) this.startup.observe(state);
    else if (!this.outgoing.isUnderWay) this.notePause(state);

    const desired = this.qemu.desired();
    if (!desired) await this.outgoing.observe(state);
    publish();
    if (!desired) return undefined;
    await this.qemu.network.enforce(desired);
    return this.record.boot ? this.stepRunning(state, desired) : this.stepStarting(state, desired);
  }

  private get record(): RunRecord {
    return this.qemu.folder.record;
  }

  private get awaitsPorts(): boolean {
    const { boot } = this.record;
    return boot !== undefined && !this.qemu.network.forwards.isMetBy(boot.forwards);
  }

  private notePause(state: string): void {
    const pause = PAUSE_BY_QEMU_STATE[state];
    if (pause !== this.record.pause) this.qemu.note({ pause });
  }

  private async stepStarting(state: string, desired: DesiredState): Promise<End | undefined> {
    try {
      await this.startup.step(state, desired);
      return undefined;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return { state: 'failed', reason: error.message, booted: this.qemu.folder.hasExecuted };
    }
  }

  private async stepRunning(state: string, desired: DesiredState): Promise<End | undefined> {
    const wasLeaving = this.outgoing.isUnderWay;
    this.disks.drives.takeOutEjected();
    // A guest in S3 sleep serves nothing and misses the power button, and QEMU can neither pause nor move it.
    if (state === 'suspended' && !wasLeaving) {
      await this.qemu.monitor.callIfNeeded('system_wakeup');
      return undefined;
    }
    const mayLeave = wasLeaving || ((await this.changes.step(desired)) && (await this.disks.mend()));
    if (mayLeave && (await this.outgoing.step(desired))) return { state: 'suspended' };
    if (this.outgoing.isUnderWay) return undefined;
    if (this.record.spec.tpm) this.qemu.tpm.check();
    // After a transfer, `state` is stale.
    if (wasLeaving) this.qemu.wake();
    else await this.obey(state, desired);
    if (this.awaitsPorts) await this.openPorts();
    return undefined;
  }

  private async obey(state: string, desired: DesiredState): Promise<void> {
    const { monitor, unlessEnding } = this.qemu;
    if (shouldBePaused(desired, this.record)) {
      // `stop` waits for the guest's reads, and the monitor would be silent until a worker is back.
      if (state === 'running' && !this.filling.isStalled) await monitor.call('stop');
    } else if (state === 'paused') {
      await monitor.call('cont');
    } else if (state === 'io-error') {
      if (this.mayRetry() && (await unlessEnding(this.storage.hasSpaceFor(this.record)))) await monitor.call('cont');
    } else if (desired.want === 'shutdown' && this.mayRetry()) {
      await monitor.call('system_powerdown');
    }
  }

  private mayRetry(): boolean {
    if (performance.now() - this.retriedAtMs < RETRY_INTERVAL_MS) return false;
    this.retriedAtMs = performance.now();
    return true;
  }

  private async openPorts(): Promise<void> {
    const forwards = await this.qemu.network.forwards.open();
    if (!isDeepStrictEqual(forwards, this.record.boot?.forwards)) this.qemu.note({ boot: { forwards } });
  }
}
