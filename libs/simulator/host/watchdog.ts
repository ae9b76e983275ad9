import type { HeartbeatStreak, Renewal, SlotTerms } from '#libs/control';
import type { Clock } from '../world/clock';
import type { Guest } from './guest';

export type Death = 'lapsed' | 'surrendered' | 'killed';

/** A guest that was in use died with its watchdog. */
export type WatchdogObservation = Readonly<{ kind: 'died'; guest: Guest; watchdog: Watchdog; death: Death }>;

/** What a watchdog needs of its machine. */
type WatchdogHost = Readonly<{
  name: string;
  now: number;
  clockRate: number;
  world: Readonly<{ clock: Clock; tell(observation: WatchdogObservation): void }>;
}>;

/** All that the agent tells its watchdog, which the slot reader then learns from it. */
export type WatchdogUpdate = Renewal & Readonly<{ beating: HeartbeatStreak | undefined }>;

/** The parent of a host's leased guests. Its timer is the kernel's, and fires even while it is frozen. */
export class Watchdog {
  isAlive = true;
  epoch: number;
  beating: HeartbeatStreak | undefined;
  frozenUntil = -Infinity;
  onDeath: () => void = () => undefined;
  private untilMs: number;
  private readonly guests: Guest[] = [];

  constructor(
    readonly machine: WatchdogHost,
    public slot: SlotTerms,
    grant: Readonly<{ epoch: number; untilMs: number }>,
  ) {
    this.epoch = grant.epoch;
    this.untilMs = grant.untilMs;
    this.arm();
  }

  get hasGuests(): boolean {
    return this.guests.some(({ isLive }) => isLive);
  }

  update({ slot, grant, beating }: WatchdogUpdate): void {
    this.whenAwake(() => {
      this.slot = slot ?? this.slot;
      this.beating = beating ?? this.beating;
      this.epoch = grant?.epoch ?? this.epoch;
    });
    if (grant) this.renew(grant.untilMs);
  }

  renew(untilMs: number): void {
    this.whenAwake(() => (this.untilMs = Math.max(this.untilMs, untilMs)));
  }

  launch(guest: Guest): void {
    if (!this.isAlive) return guest.fail('its watchdog is gone');
    this.guests.push(guest);
    this.whenAwake(() => guest.launch());
  }

  freeze(ms: number): void {
    this.frozenUntil = Math.max(this.frozenUntil, this.machine.world.clock.now + ms);
  }

  die(death: Death): void {
    if (!this.isAlive) return;
    this.isAlive = false;
    for (const guest of this.guests) {
      if (guest.isInUse) this.machine.world.tell({ kind: 'died', guest, watchdog: this, death });
      guest.fail('it died with its watchdog');
    }
    this.onDeath();
  }

  private arm(): void {
    const { now, clockRate, world } = this.machine;
    if (now >= this.untilMs) this.die('lapsed');
    else if (this.isAlive) world.clock.after(Math.ceil((this.untilMs - now) / clockRate), () => this.arm());
  }

  whenAwake(work: () => void): void {
    const { clock } = this.machine.world;
    if (clock.now < this.frozenUntil) clock.after(this.frozenUntil - clock.now, () => this.whenAwake(work));
    else if (this.isAlive) work();
  }
}
