import type { Run, Seen, SlotTerms } from '#libs/control';
import { HOST_SHUTTING_DOWN } from '#libs/domain';
import type { Clock } from '../world/clock';
import type { Program } from '../world/program';
import type { Random } from '../world/random';
import type { SharedStorage } from '../world/storage';
import { type DiskObservation, SimulatedDisks } from './disks';
import { Guest, type GuestObservation } from './guest';
import type { Watchdog, WatchdogObservation } from './watchdog';

export type MachineObservation = GuestObservation | WatchdogObservation | DiskObservation;

const LAST_REPORT_MS = 1000;

/** What a machine needs of the world. */
type MachineWorld = Readonly<{
  clock: Clock;
  random: Random;
  storage: SharedStorage;
  outages: number;
  workMs: readonly [number, number];
  tell(observation: MachineObservation): void;
  machineOf(host: string): Machine;
}>;

/** A host's hardware and folder: all that outlives its agent. */
export class Machine {
  readonly guests = new Map<string, Guest>();
  readonly disks: SimulatedDisks = new SimulatedDisks(this.world);
  /** The agent and the slot reader. */
  readonly programs: Program[] = [];
  /** The latest, which may be dead. */
  watchdog: Watchdog | undefined;
  seen: Seen | null = null;
  slot: SlotTerms | undefined;
  onChange: (guest: Guest) => void = () => undefined;
  /** Set while the machine is going down. Its agent calls it when no more guests can move away. */
  onMovesDone: (() => void) | undefined;
  private powerCuts = 0;
  private bootedAt = 0;

  /** `clockRate` is how fast its clock runs, against the monitors'. */
  constructor(
    readonly name: string,
    readonly world: MachineWorld,
    readonly clockRate: number,
  ) {}

  get isOn(): boolean {
    return this.powerCuts === 0;
  }

  /** Its boot clock, which has nothing in common with any other. */
  get now(): number {
    return (this.world.clock.now - this.bootedAt) * this.clockRate;
  }

  add(run: Run): Guest {
    const guest = new Guest(this, run);
    this.guests.set(run.run, guest);
    return guest;
  }

  /** Gives the function that ends this cut. It boots once every cut has ended. */
  cutPower(): () => void {
    this.powerCuts += 1;
    this.onMovesDone = undefined;
    for (const program of this.programs) {
      program.kill();
      program.hasPower = false;
    }
    for (const guest of this.guests.values()) guest.fail('its host restarted');
    this.watchdog?.die('killed');
    return () => {
      this.powerCuts -= 1;
      if (this.isOn) this.boot();
    };
  }

  /** An orderly shutdown, after which it is off for `offMs`. */
  shutDown(offMs: number): void {
    const { clock } = this.world;
    this.onMovesDone = () => {
      this.onMovesDone = () => undefined;
      for (const guest of this.guests.values()) guest.fail(HOST_SHUTTING_DOWN);
      clock.after(LAST_REPORT_MS, () => clock.after(offMs, this.cutPower()));
    };
  }

  isFaulty(): boolean {
    return this.world.random.chance(this.world.outages);
  }

  /** After the time that real work takes. */
  later(work: () => void): void {
    this.world.clock.after(this.world.random.duration(...this.world.workMs), work);
  }

  private boot(): void {
    this.bootedAt = this.world.clock.now;
    for (const program of this.programs) {
      program.hasPower = true;
      program.start();
    }
  }
}
