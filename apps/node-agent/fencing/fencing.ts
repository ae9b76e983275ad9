// The agent's side of the lease: it passes grants to the watchdog, and has the watchdog start the `ha` guests.
//
// A watchdog starts with the earliest `ha` guest that needs it. A run is bound to the watchdog of the moment that
// its orders are obeyed, so if that one dies while the run is still being prepared, the run fails, and no later lease
// saves it.
import { accessSync, constants } from 'node:fs';
import { afterBeat, type HeartbeatStreak, type Renewal, type SlotTerms } from '#libs/control';
import { isSame } from '#libs/domain';
import { ensureHelper } from '#libs/jail';
import { Failure, logFailure, type Logger, messageOf, uptimeMs, waitAtMost } from '#libs/runtime';
import type { Spawn } from '../system/process';
import type { RenewerOptions } from './lease-renewer';
import { SlotCheck } from './slot-check';
import { Watchdog } from './watchdog';
import { WatchdogFolder } from './watchdog-folder';

/** How long storage that hangs can delay the agent's start. */
const FIRST_LOOK_MS = 2000;

type FencingListener = Readonly<{ faultChanged(): void; leaseLost(): void }>;

export class Fencing {
  /** Leases count on `CLOCK_BOOTTIME`. It is cut to 10 ms here, which can only shorten one. */
  readonly now = uptimeMs;
  private readonly folder = new WatchdogFolder(this.options.dir);
  private readonly slotCheck = new SlotCheck(this.options.sharedDir, () => this.listener?.faultChanged());
  private listener: FencingListener | undefined;
  private buildFault: string | null = null;
  private deviceFault: string | null = null;
  private terms: SlotTerms | undefined;
  private grant: Renewal['grant'];
  private heldEpoch = 0;
  private beating: HeartbeatStreak | undefined;
  /** The watchdog that lives or is being started; and the same, once it can be told things. */
  private starting: Promise<Watchdog> | undefined;
  private watchdog: Watchdog | undefined;
  private ensuringRenewer: Promise<void> | undefined;

  constructor(
    private readonly options: RenewerOptions,
    private readonly logger: Logger,
  ) {
    const { watchdogDevice } = options;
    try {
      if (watchdogDevice !== undefined) accessSync(watchdogDevice, constants.W_OK);
    } catch {
      throw new Failure(`The watchdog device ${watchdogDevice ?? ''} is not there, or this user may not write to it.`);
    }
  }

  /** Why the host is to be given no `ha` run just now, if that is so. */
  get fault(): string | null {
    return this.buildFault ?? this.deviceFault ?? this.slotCheck.fault;
  }

  /** No lower than an epoch that it has held, and above the mark in its slot. A restored log may know of neither. */
  get minEpoch(): number {
    return Math.max(this.heldEpoch, this.slotCheck.mark + 1);
  }

  /** The id of the cluster's shared folder, if this host has ever been told it. */
  async storageId(): Promise<string | undefined> {
    return (this.terms ?? (await this.folder.readTerms().catch(() => undefined)))?.storage;
  }

  async open(listener: FencingListener): Promise<void> {
    this.listener = listener;
    await this.folder.create();
    this.buildFault = await ensureHelper('watchdog').then(
      () => null,
      (error: unknown) => `it has no watchdog: ${messageOf(error)}`,
    );
    // What is stored only spares a restart the wait for orders. A watchdog that lives has its own copy.
    const stored = await this.folder.readTerms().catch(() => undefined);
    if (stored) this.slotCheck.setTerms(stored);
    await waitAtMost(FIRST_LOOK_MS, this.slotCheck.start());
    const found = await Watchdog.find(this.folder);
    if (found) await waitAtMost(FIRST_LOOK_MS, this.adopt(found));
  }

  /** The lease lives on without the agent. */
  async close(): Promise<void> {
    this.listener = undefined;
    this.slotCheck.stop();
    (await this.starting?.catch(() => undefined))?.socket.close();
    await this.ensuringRenewer;
  }

  /** The agent has sent a heartbeat. */
  beat(now: number, heartbeatMs: number): void {
    this.beating = afterBeat(this.beating, now, heartbeatMs);
    this.watchdog?.socket.tell('beating', this.beating);
    this.ensureRenewer();
  }

  renew({ slot, grant }: Renewal): void {
    this.grant = grant ?? this.grant;
    this.noteEpoch(grant?.epoch);
    if (slot && !isSame(slot, this.terms)) {
      this.terms = slot;
      this.slotCheck.setTerms(slot);
      this.folder.writeTerms(slot).catch(logFailure(this.logger, 'cannot store the terms of its slot'));
    }
    this.updateWatchdog();
  }

  /** How to start the `ha` run whose orders are being obeyed. */
  spawner(): Spawn {
    const starting = (this.starting ??= this.startWatchdog());
    starting.catch(() => this.lose(starting));
    return async (...what) => (await starting).spawn(...what);
  }

  private noteEpoch(epoch: number | null | undefined): void {
    this.heldEpoch = Math.max(this.heldEpoch, epoch ?? 0);
  }

  /** It has outlived an earlier agent, whose flags may have differed. */
  private async adopt(watchdog: Watchdog): Promise<void> {
    const { watchdogDevice } = this.options;
    this.starting = Promise.resolve(this.hold(watchdog));
    watchdog.socket.useDevice(watchdogDevice);
    const [answer] = await Promise.all([watchdog.socket.ask(), watchdog.dismissOtherRenewer(this.options)]);
    this.noteEpoch(answer?.epoch);
    if (watchdogDevice === undefined || answer?.hasDevice !== false) return;
    this.deviceFault = `its watchdog cannot open ${watchdogDevice}, which another program may be using`;
    this.listener?.faultChanged();
  }

  private async startWatchdog(): Promise<Watchdog> {
    if (!this.grant) throw new Failure('This host holds no lease.');
    return this.hold(await Watchdog.start(this.folder, this.grant.untilMs, this.options.watchdogDevice));
  }

  private hold(watchdog: Watchdog): Watchdog {
    this.watchdog = watchdog;
    this.updateWatchdog();
    this.ensureRenewer();
    void watchdog.socket.closed.then(() => {
      if (this.listener) this.logger.warn('its lease has ended, and with it every leased guest');
      this.lose(this.starting);
    });
    return watchdog;
  }

  private lose(lost: Promise<Watchdog> | undefined): void {
    if (this.starting !== lost) return;
    this.starting = this.watchdog = this.grant = undefined;
    this.deviceFault = null;
    this.listener?.leaseLost();
  }

  private updateWatchdog(): void {
    const { watchdog, terms, grant, beating } = this;
    if (terms) watchdog?.socket.tell('slot', terms);
    if (beating) watchdog?.socket.tell('beating', beating);
    if (!grant) return;
    watchdog?.socket.tell('epoch', grant.epoch);
    watchdog?.socket.tell('renew', grant.untilMs);
  }

  private ensureRenewer(): void {
    this.ensuringRenewer ??= this.watchdog
      ?.ensureRenewer(this.options)
      .catch(logFailure(this.logger, 'cannot start its lease renewer'))
      .finally(() => (this.ensuringRenewer = undefined));
  }
}
