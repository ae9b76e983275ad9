// Makes the change that is ordered for a guest that runs, once for each attempt.
//
// It is on record before QEMU hears of it, and each changer is safe to repeat, so a new agent carries on with it. The run's
// spec and the outcome are then recorded together. A `Failure` or a refusal of QEMU's ends the attempt. After any other
// error nobody knows what the guest has, so it is tried again.
import { type ChangeOrder, type DesiredState, type RunSpec, specAfter } from '#libs/control';
import type { ChangeOutcome, LiveField } from '#libs/domain';
import { Failure, type Logger, messageOf } from '#libs/runtime';
import { RECORD_DAMAGED } from '../../../runs/recover-record';
import { CommandRefused } from '../../../system/json-socket';
import type { GuestDisks } from '../disks/guest-disks';
import { addCores, addMemory, presentCores } from './grow';
import { changeNics, plugMissingNics } from './nics';

/** The run's record is still as before. One that throws a `Failure` has left the guest as it was. */
type Changer = (guest: GuestDisks, after: RunSpec) => Promise<void>;

const CHANGERS: Readonly<Record<LiveField, Changer>> = {
  cores: addCores,
  memoryMiB: addMemory,
  nics: changeNics,
  cdroms: (guest, after) => guest.drives.change(after),
  forwards: (guest, after) => guest.inTurn(() => guest.qemu.network.tryForwards(after)),
};

const RETRY_MS = 1000;

/** A core that QEMU took before it refused another cannot be taken back. */
function withCores(spec: RunSpec, cores: number): RunSpec {
  const { hardware } = spec;
  if (!hardware?.growth) return spec;
  const addedCores = hardware.growth.addedCores + cores - spec.cores;
  return { ...spec, cores, hardware: { ...hardware, growth: { ...hardware.growth, addedCores } } };
}

export class LiveChanges {
  private isWorking = false;
  private failedAtMs = -Infinity;
  private mayLackNic = true;

  constructor(
    private readonly guest: GuestDisks,
    private readonly logger: Logger,
  ) {}

  onEvent(event: string): void {
    if (event === 'DEVICE_DELETED') this.mayLackNic = true;
  }

  /** Call it with the turn to steer. Says whether the guest is as its record says. Only then may it be saved or sent. */
  async step({ change: ordered }: DesiredState): Promise<boolean> {
    const { qemu } = this.guest;
    const { changing, changed } = qemu.folder.record;
    const change = changing ?? (ordered?.attempt === changed?.attempt ? undefined : ordered);
    if (change) this.begin(change);
    if (this.isWorking || change) return false;
    if (this.mayLackNic) {
      this.mayLackNic = false;
      // It is tried again at the next step, and must not keep the guest from being paused or shut down meanwhile.
      await plugMissingNics(qemu).catch(() => (this.mayLackNic = true));
    }
    return !this.mayLackNic;
  }

  private begin(change: ChangeOrder): void {
    if (this.isWorking || performance.now() - this.failedAtMs < RETRY_MS) return;
    this.isWorking = true;
    void this.guest
      .runJob(() => this.make(change))
      .catch((error: unknown) => {
        this.failedAtMs = performance.now();
        if (!this.guest.qemu.monitor.isClosed)
          this.logger.warn({ cause: messageOf(error), field: change.field }, 'cannot change a guest; trying again');
      })
      .finally(() => {
        this.isWorking = false;
        this.guest.qemu.wake();
      });
  }

  private async make(change: ChangeOrder): Promise<void> {
    const { folder, monitor } = this.guest.qemu;
    const { attempt, field } = change;
    const { salvaged } = folder.record;
    const changed = (spec: RunSpec): RunSpec => specAfter(spec, change);
    try {
      if (salvaged) throw new Failure(RECORD_DAMAGED);
      if (!folder.record.changing) await this.recordIntent(change);
      await CHANGERS[field](this.guest, changed(folder.record.spec));
    } catch (error) {
      if (!(error instanceof Failure || error instanceof CommandRefused)) throw error;
      const cores = field === 'cores' && !salvaged ? (await presentCores(monitor)).count : undefined;
      return this.finish((spec) => withCores(spec, cores ?? spec.cores), { attempt, error: error.message, cores });
    }
    await this.finish(changed, { attempt, error: null });
  }

  private async recordIntent(changing: ChangeOrder): Promise<void> {
    await this.guest.qemu.folder.update({ changing }).catch((error: unknown) => {
      throw new Failure(`its host cannot record the change: ${messageOf(error)}`);
    });
  }

  /** If the record cannot be written, a new agent finds the change still to be made, and comes to the same end. */
  private async finish(edit: (spec: RunSpec) => RunSpec, changed: ChangeOutcome): Promise<void> {
    const { network, note, folder } = this.guest.qemu;
    await this.guest.inTurn(async () => {
      const forwards = await network.follow(edit(folder.record.spec));
      // A disk that is being restored may have become whole meanwhile, so the spec is read again.
      note({ spec: edit(folder.record.spec), changed, changing: undefined, boot: { forwards } });
    });
    await folder.flushed();
  }
}
