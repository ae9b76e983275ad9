import type { Run, RunSpec, Seen } from '#libs/control';
import type { Storage } from '#libs/domain';
import type { Dice } from '../world/dice';
import type { World } from '../world/world';
import { Guest } from './guest';

/** Sees every machine at once, as nothing in a real cluster can. */
export interface Witness {
  /** How likely a start, a transfer or a job is to fail. */
  readonly mishaps: number;
  readonly sharedFiles: Set<string>;
  guestAt(host: string, run: string): Guest | undefined;
  executes(guest: Guest): void;
  /** An executing guest was ended on orders. */
  stopped(guest: Guest): void;
  purged(file: string): void;
}

/** A host's hardware and folder: all that outlives its agent. */
export class Machine {
  readonly guests = new Map<string, Guest>();
  readonly localFiles = new Set<string>();
  readonly dice: Dice;
  seen: Seen | null = null;
  isOn = true;
  onChange: (guest: Guest) => void = () => undefined;

  constructor(
    readonly name: string,
    private readonly world: World,
    readonly witness: Witness,
  ) {
    this.dice = world.dice;
  }

  add(run: Run): Guest {
    const guest = new Guest(this, run);
    this.guests.set(run.run, guest);
    return guest;
  }

  powerOff(): void {
    this.isOn = false;
    for (const guest of this.guests.values()) guest.fail('its host restarted');
  }

  filesIn(storage: Storage): Set<string> {
    return storage === 'local' ? this.localFiles : this.witness.sharedFiles;
  }

  /** Makes the disks that are new, and says what is missing of those that are not. */
  prepare({ disks, resume }: Pick<RunSpec, 'disks' | 'resume'>): string | undefined {
    for (const { id, storage, exists } of disks) if (!exists) this.filesIn(storage).add(id);
    const missing = [...disks, ...(resume ? [resume] : [])].find(({ id, storage }) => !this.filesIn(storage).has(id));
    return missing && `${missing.id} is missing`;
  }

  purge(file: string): void {
    this.witness.purged(file);
    this.localFiles.delete(file);
    this.witness.sharedFiles.delete(file);
  }

  isFaulty(): boolean {
    return this.dice.chance(this.witness.mishaps);
  }

  /** After the time that real work takes. */
  later(work: () => void): void {
    this.world.clock.after(this.dice.duration(2, 3000), work);
  }
}
