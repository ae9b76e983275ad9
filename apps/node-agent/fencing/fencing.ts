// The agent's side of the lease: it passes grants to the watchdog, and has guarded guests born of it.
//
// A watchdog starts with the earliest guarded guest that needs it. A run is bound to the watchdog of the moment that
// its orders are obeyed, so if that one dies while the run is still being prepared, the run fails, and no later lease
// saves it.
import { access, constants } from 'node:fs/promises';
import { afterBeat, type HeartbeatStreak, type Renewal, type SlotTerms } from '#libs/control';
import { isSame } from '#libs/domain';
import { Failure, type Logger, messageOf } from '#libs/runtime';
import type { Guard, GuardListener } from '../drivers/driver';
import { ensureWatchdog } from '../system/native';
import type { Spawn } from '../system/process';
import { waitAtMost } from '../system/waiting';
import { GuardFolder } from './watchdog-folder';
import type { KeeperOptions } from './lease-renewer';
import { bootMs } from './watchdog-socket';
import { SlotCheck } from './slot-check';
import { Watchdog } from './watchdog';

/** How long storage that hangs can delay the agent's start. */
const FIRST_LOOK_MS = 2000;

export class HostGuard implements Guard {
  readonly now = bootMs;
  private readonly folder: GuardFolder;
  private readonly slotCheck: SlotCheck;
  private listener: GuardListener | undefined;
  private buildFault: string | null = null;
  private terms: SlotTerms | undefined;
  private grant: Renewal['grant'];
  private heldEpoch = 0;
  private beating: HeartbeatStreak | undefined;
  /** The watchdog that lives or is being started; and the same, once it can be told things. */
  private coming: Promise<Watchdog> | undefined;
  private watchdog: Watchdog | undefined;
  private tending: Promise<void> | undefined;

  private constructor(
    private readonly options: KeeperOptions,
    private readonly logger: Logger,
  ) {
    this.folder = new GuardFolder(options.dir);
    this.slotCheck = new SlotCheck(options.sharedDir, () => this.listener?.faultChanged());
  }

  static async create(options: KeeperOptions, logger: Logger): Promise<HostGuard> {
    const { watchdogDevice } = options;
    if (watchdogDevice !== undefined) {
      await access(watchdogDevice, constants.W_OK).catch(() => {
        throw new Failure(`The watchdog device ${watchdogDevice} is not there, or this user may not write to it.`);
      });
    }
    return new HostGuard(options, logger);
  }

  get fault(): string | null {
    return this.buildFault ?? this.slotCheck.fault;
  }

  get minEpoch(): number {
    return Math.max(this.heldEpoch, this.slotCheck.mark + 1);
  }

  async open(listener: GuardListener): Promise<void> {
    this.listener = listener;
    await this.folder.create();
    this.buildFault = await ensureWatchdog().then(
      () => null,
      (error: unknown) => `it has no watchdog: ${messageOf(error)}`,
    );
    // What is stored only spares a restart the wait for orders. A watchdog that lives has its own copy.
    const stored = await this.folder.readTerms().catch(() => undefined);
    if (stored) this.slotCheck.aim(stored);
    await waitAtMost(FIRST_LOOK_MS, this.slotCheck.start());
    const found = await Watchdog.find(this.folder);
    if (!found) return;
    this.coming = Promise.resolve(this.hold(found));
    await waitAtMost(
      FIRST_LOOK_MS,
      found.line.ask().then((answer) => this.noteEpoch(answer?.epoch)),
    );
  }

  async close(): Promise<void> {
    this.listener = undefined;
    this.slotCheck.stop();
    (await this.coming?.catch(() => undefined))?.line.close();
    await this.tending;
  }

  beat(now: number, heartbeatMs: number): void {
    this.beating = afterBeat(this.beating, now, heartbeatMs);
    this.watchdog?.line.tell('beating', this.beating);
    this.tendKeeper();
  }

  renew({ slot, grant }: Renewal): void {
    this.grant = grant ?? this.grant;
    this.noteEpoch(grant?.epoch);
    if (slot && !isSame(slot, this.terms)) {
      this.terms = slot;
      this.slotCheck.aim(slot);
      this.folder.writeTerms(slot).catch((error: unknown) => this.warn('cannot store the terms of its slot', error));
    }
    this.brief();
  }

  /** How to start the guarded run whose orders are being obeyed. */
  spawner(): Spawn {
    const coming = (this.coming ??= this.startWatchdog());
    coming.catch(() => this.lose(coming));
    return async (...what) => (await coming).spawn(...what);
  }

  private noteEpoch(epoch: number | null | undefined): void {
    this.heldEpoch = Math.max(this.heldEpoch, epoch ?? 0);
  }

  private async startWatchdog(): Promise<Watchdog> {
    if (!this.grant) throw new Failure('This host holds no lease.');
    return this.hold(await Watchdog.start(this.folder, this.grant.untilMs, this.options.watchdogDevice));
  }

  private hold(watchdog: Watchdog): Watchdog {
    this.watchdog = watchdog;
    this.brief();
    this.tendKeeper();
    void watchdog.line.closed.then(() => {
      if (this.listener) this.logger.warn('its lease has ended, and with it every guarded guest');
      this.lose(this.coming);
    });
    return watchdog;
  }

  private lose(lost: Promise<Watchdog> | undefined): void {
    if (this.coming !== lost) return;
    this.coming = this.watchdog = this.grant = undefined;
    this.listener?.leaseLost();
  }

  private brief(): void {
    const { watchdog, terms, grant, beating } = this;
    if (terms) watchdog?.line.tell('slot', terms);
    if (beating) watchdog?.line.tell('beating', beating);
    if (!grant) return;
    watchdog?.line.tell('epoch', grant.epoch);
    watchdog?.line.tell('renew', grant.untilMs);
  }

  private tendKeeper(): void {
    this.tending ??= this.watchdog
      ?.ensureKeeper(this.options)
      .catch((error: unknown) => this.warn('cannot start its keeper', error))
      .finally(() => (this.tending = undefined));
  }

  private warn(what: string, error: unknown): void {
    this.logger.warn({ cause: messageOf(error) }, what);
  }
}
