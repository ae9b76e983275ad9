// One QEMU, as the driver handles it. It has none of QEMU's locks, so the protocol alone must keep the promises.
import {
  type ChangeOrder,
  type DesiredState,
  type GuestStatus,
  type Run,
  specAfter,
  type Transfer,
} from '#libs/control';
import type { ChangeOutcome } from '#libs/domain';
import type { Random } from '../world/random';
import type { DiskData } from './disk-data';

type File = Readonly<{ id: string; storage: string }>;

/** With `stopped`, a guest that was in use was ended on orders. With `arrives`, it takes memory from such a machine. */
export type GuestObservation =
  | Readonly<{ kind: 'executes' | 'stopped' | 'changed' | 'saved'; guest: Guest }>
  | Readonly<{ kind: 'arrives'; guest: Guest; from: Run['spec'] }>;

/** What a guest needs of its machine. */
export type GuestHost = Readonly<{
  name: string;
  guests: ReadonlyMap<string, Guest>;
  world: Readonly<{ random: Random; tell(observation: GuestObservation): void; machineOf(host: string): GuestHost }>;
  disks: Readonly<{
    dataOf(file: File): DiskData | undefined;
    add(file: File, data?: DiskData): void;
    prepare(spec: Run['spec']): string | undefined;
  }>;
  isFaulty(): boolean;
  later(work: () => void): void;
  onChange(guest: Guest): void;
}>;

type Stage = 'launching' | 'listening' | 'received' | 'executing' | 'paused' | 'sent';

export class Guest {
  /** It fails its checks until then. */
  illUntil = 0;
  /** Stands for its processes. A migration carries them along, and a boot begins without them. */
  memory: object = {};
  private stage: Stage = 'launching';
  private end: GuestStatus | undefined;
  private booted = false;
  private desired: DesiredState | undefined;
  private transfer: Transfer | undefined;
  private changing: string | undefined;
  private changed: ChangeOutcome | undefined;

  constructor(
    readonly machine: GuestHost,
    /** A job may change its disks, and a live change its other hardware. */
    public run: Run,
  ) {}

  get isLive(): boolean {
    return this.end === undefined;
  }

  get executes(): boolean {
    return this.isLive && this.stage === 'executing';
  }

  /** Its memory is the instance's only copy, so its end is felt. */
  get isInUse(): boolean {
    return this.isLive && (this.stage === 'executing' || this.stage === 'paused');
  }

  get hasChanged(): boolean {
    return this.changed !== undefined;
  }

  get status(): GuestStatus {
    const { stage, transfer } = this;
    if (this.end) return this.end;
    if (stage === 'launching') return { state: 'starting' };
    if (stage === 'listening' || stage === 'received') {
      const listening = { address: this.machine.name, port: 1, diskPort: null };
      return { state: 'starting', listening, received: stage === 'received' };
    }
    const filled = this.run.spec.disks
      .filter((disk) => disk.behind && this.machine.disks.dataOf(disk)?.isPartial === false)
      .map(({ id }) => id);
    return {
      state: stage === 'paused' ? 'paused' : 'running',
      forwards: [],
      transfer,
      ...(this.changed && { changed: this.changed, spec: this.run.spec }),
      ...(filled.length > 0 && { filled }),
    };
  }

  launch(): void {
    this.later(() => {
      const fault = this.machine.isFaulty() ? 'QEMU would not start' : this.machine.disks.prepare(this.run.spec);
      if (fault !== undefined) return this.fail(fault);
      this.enter(this.run.spec.incoming ? 'listening' : 'executing');
      if (this.desired) this.steer(this.desired);
    });
  }

  /** A guest that was there before drover, or that a lost log forgot. */
  appear(): void {
    this.machine.disks.prepare(this.run.spec);
    this.enter('executing');
  }

  steer(desired: DesiredState): void {
    this.desired = desired;
    const { want, hold, send, save } = desired;
    if (!this.isLive) return;
    if (want === 'gone' || (want === 'shutdown' && this.stage === 'launching')) return this.stop();
    if (this.stage === 'launching' || this.stage === 'listening' || hold) return;
    const attempt = (send ?? save)?.attempt;
    if (attempt !== undefined) return attempt === this.transfer?.attempt ? undefined : this.depart(attempt, desired);
    this.transfer = undefined;
    this.enter(want === 'paused' ? 'paused' : 'executing');
    if (desired.change && desired.change.attempt !== this.changing) this.change(desired.change);
    // Some guests ignore the power button.
    if (want === 'shutdown' && this.machine.world.random.chance(0.8)) this.later(() => this.stop());
  }

  fail(reason: string): void {
    this.finish({ state: 'failed', reason, booted: this.booted });
  }

  private stop(): void {
    if (this.isInUse) this.machine.world.tell({ kind: 'stopped', guest: this });
    this.finish({ state: 'exited', booted: this.booted });
  }

  private change(order: ChangeOrder): void {
    const { attempt } = order;
    this.changing = attempt;
    this.later(() => {
      const error = this.machine.isFaulty() ? 'QEMU refused it' : null;
      if (error === null) this.run = { ...this.run, spec: specAfter(this.run.spec, order) };
      this.changed = { attempt, error };
      this.machine.world.tell({ kind: 'changed', guest: this });
      this.machine.onChange(this);
    });
  }

  private depart(attempt: string, { send, save }: DesiredState): void {
    // An attempt that follows one which was sent and then aborted starts from a guest that has been taken back.
    if (this.stage === 'sent') this.enter('executing');
    this.report({ attempt, state: 'sending' });
    this.later(() => {
      if (this.transfer?.attempt !== attempt) return;
      const target = send && this.machine.world.machineOf(send.to.address).guests.get(attempt);
      const canGo = save ?? (target?.isLive && target.stage === 'listening');
      if (!canGo || this.machine.isFaulty())
        return this.report({ attempt, state: 'failed', reason: 'the stream broke' });
      if (save) {
        this.machine.disks.add(save.to);
        this.machine.world.tell({ kind: 'saved', guest: this });
        return this.finish({ state: 'suspended' });
      }
      this.stage = 'sent';
      this.report({ attempt, state: 'sent' });
      if (target) this.handOver(target);
      target?.enter('received');
      if (target?.desired) target.steer(target.desired);
    });
  }

  private handOver(target: Guest): void {
    this.machine.world.tell({ kind: 'arrives', guest: target, from: this.run.spec });
    target.memory = this.memory;
    for (const disk of target.run.spec.disks)
      if (disk.copyOf) target.machine.disks.add(disk, this.machine.disks.dataOf(disk.copyOf)?.copy(true));
  }

  private enter(stage: Stage): void {
    const begins = stage === 'executing' && this.stage !== stage;
    this.stage = stage;
    this.booted ||= begins;
    if (begins) this.machine.world.tell({ kind: 'executes', guest: this });
    this.machine.onChange(this);
  }

  private report(transfer: Transfer): void {
    this.transfer = transfer;
    this.machine.onChange(this);
  }

  private finish(end: GuestStatus): void {
    if (!this.isLive) return;
    this.end = end;
    this.machine.onChange(this);
  }

  private later(work: () => void): void {
    this.machine.later(() => {
      if (this.isLive) work();
    });
  }
}
