import type { DiskSpec, JobOrder, MemoryFile, Progress, RunSpec } from '#libs/control';
import { Failure, messageOf, waitAtMost } from '#libs/runtime';
import { RECORD_DAMAGED } from '../../runs/recover-record';
import { bytesOf, type LiveGuest, snapshotSizes, type Storage } from '../../storage';
import { files } from '../../system/files';
import { bytesMovedBy } from '../../system/process';
import type { JobResult } from '../driver';
import type { GuestDisks } from './disks/guest-disks';
import { snapshotWithMemory } from './disks/memory-snapshot';
import { move } from './disks/move';
import { attach, detach, grow, hasDisk } from './disks/plug';
import type { Guest } from './guest/guest';

/** A snapshot of a large disk is a single command, so it is given up only when QEMU does nothing for this long. */
const STALL_MS = 600_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const CHANGES_GUEST = new Set<JobOrder['kind']>(['attach', 'detach', 'grow', 'move']);

/** The guest that a job is about, if it runs here. It has yet to get a disk that is attached, and has lost a detached one. */
export function guestOf(
  { kind, instance, disks, targets = [] }: JobOrder,
  guests: readonly Guest[],
): Guest | undefined {
  const own = [...disks.slice(0, 1), ...(kind === 'move' ? targets : [])];
  const user = guests.find(({ record }) => own.some((disk) => hasDisk(record.spec, disk)));
  const owner = guests.find(({ record }) => record.instance === instance);
  if (kind === 'attach') return owner;
  return kind === 'detach' ? (user ?? owner) : user;
}

/** An earlier agent may have done all of it, and died before it could say so. */
function isDone({ kind, disks, targets = [] }: JobOrder, spec: RunSpec): boolean {
  if (kind === 'detach') return !disks.some((disk) => hasDisk(spec, disk));
  if (kind === 'attach') return disks.every((disk) => hasDisk(spec, disk));
  return kind === 'move' && targets.some((disk) => hasDisk(spec, disk));
}

/** One job, on disks that are at rest or that `guest` has open. */
export class DiskJob {
  private freeze: JobResult['freeze'];
  /** What QEMU had moved when it was given the command that it is busy with. */
  private bytesBefore: number | undefined;
  private saving: Progress | undefined;

  constructor(
    readonly order: JobOrder,
    private readonly storage: Storage,
    private readonly guest: Guest | undefined,
    private readonly abort: AbortSignal,
  ) {}

  get progress(): Progress | undefined {
    if (this.bytesBefore === undefined) return this.saving ?? this.storage.progressOn(this.specs);
    return { doing: 'working on a disk', doneBytes: Math.max(0, this.bytesMoved - this.bytesBefore), totalBytes: null };
  }

  async run(): Promise<JobResult> {
    const { guest, order } = this;
    const signal = order.cancel ? AbortSignal.abort() : this.abort;
    try {
      if (!guest) return await this.atRest(signal);
      const result = await this.whileRunning(guest, signal);
      return { ...result, ...(this.freeze && { freeze: this.freeze }) };
    } catch (error) {
      if (error instanceof Failure) throw error;
      throw new Failure(signal.aborted ? `It was cancelled: ${messageOf(error)}` : messageOf(error));
    }
  }

  private async whileRunning(guest: Guest, signal: AbortSignal): Promise<JobResult> {
    const { order, storage } = this;
    try {
      return await guest.disks.runJob(() =>
        storage.disks.images.holding(this.specs, () => this.onGuest(guest, signal)),
      );
    } catch (error) {
      if (!(await guest.isOver())) throw error;
      // What was begun through QEMU can be neither finished nor undone through it now.
      if (order.kind !== 'move') return this.atRest(signal);
      // It succeeds only if the target was published, since the guest may be about to start again.
      return storage.runJob({ ...order, cancel: true }, undefined, this.abort).catch(() => {
        throw new Failure('The guest stopped during the move.');
      });
    }
  }

  private async onGuest(guest: Guest, signal: AbortSignal): Promise<JobResult> {
    const { order } = this;
    if (isDone(order, guest.record.spec)) return this.resultOfChange();
    if (!guest.record.boot || guest.isLeaving) throw new Failure('The guest is starting, or being saved or moved.');
    if (CHANGES_GUEST.has(order.kind)) return this.change(guest.disks, signal).then(() => this.resultOfChange());
    const live: LiveGuest = {
      qmp: (execute, args) => this.command(guest, execute, args),
      pass: guest.disks.live.pass,
      frozen: (work) => (order.memory ? work() : this.frozen(guest, work)),
    };
    if (order.kind === 'snapshot' && order.memory) return this.withMemory(order.memory, signal, { guest, live });
    // An earlier agent may have died in this very job, with the guest frozen.
    if (order.kind !== 'delete-snapshot' && guest.status.state === 'running') await guest.channel.agent.thaw();
    return this.storage.runJob(order, live, this.abort);
  }

  private async change(guest: GuestDisks, signal: AbortSignal): Promise<void> {
    const { order } = this;
    if (guest.qemu.folder.record.salvaged) throw new Failure(RECORD_DAMAGED);
    try {
      if (order.kind === 'move') await move(guest, order, signal);
      else {
        for (const disk of order.disks) {
          if (order.kind === 'grow') await grow(guest, disk, signal);
          else await (order.kind === 'attach' ? attach : detach)(guest, disk, order, signal);
          await guest.settle();
        }
      }
    } finally {
      // The job is not over until QEMU has closed what the guest does not have.
      await guest.settle();
    }
  }

  private async resultOfChange(): Promise<JobResult> {
    const { kind, targets = [] } = this.order;
    return { digests: [], ...(kind === 'move' && { snapshots: await snapshotSizes(this.storage.disks, targets) }) };
  }

  private async atRest(signal: AbortSignal): Promise<JobResult> {
    const { order } = this;
    const { disks } = this.storage;
    if (order.kind === 'detach') return { digests: [] };
    if (order.kind === 'snapshot' && order.memory) return this.withMemory(order.memory, signal);
    if (order.kind !== 'attach' && order.kind !== 'grow') return this.storage.runJob(order, undefined, this.abort);
    signal.throwIfAborted();
    await disks.reach(order.disks);
    await disks.images.holding(order.disks, async () => {
      for (const spec of order.disks) {
        await disks.ensure(spec, signal);
        await disks.outwaitOtherHosts({ disks: [spec] }, signal);
        signal.throwIfAborted();
        await disks.diskOf(spec).grow(bytesOf(spec));
      }
    });
    return { digests: [] };
  }

  private async withMemory(
    memory: MemoryFile,
    signal: AbortSignal,
    running?: Readonly<{ guest: Guest; live: LiveGuest }>,
  ): Promise<JobResult> {
    const { order } = this;
    const file = await this.storage.pathOfMemory(memory);
    const snapshotDisks = (): Promise<JobResult> => this.storage.runJob(order, running?.live, this.abort);
    const undo = async (): Promise<void> => {
      await files.remove(file);
      const deletion = { ...order, kind: 'delete-snapshot', cancel: false } as const;
      await this.storage.runJob(deletion, running?.live, new AbortController().signal);
    };
    try {
      signal.throwIfAborted();
      if (!(await files.stat(file))) {
        if (!running) throw new Failure('The guest is not running, so it has no memory to save.');
        // What an interrupted attempt left is of another moment.
        await undo();
        const onProgress = (progress: Progress): void => void (this.saving = progress);
        await snapshotWithMemory(running.guest.disks, { file, snapshotDisks, onProgress }, signal);
      }
      // The disks have the snapshot by now, so this only describes it.
      return await snapshotDisks();
    } catch (error) {
      await undo().catch(() => undefined);
      throw error;
    }
  }

  private get specs(): DiskSpec[] {
    return [...this.order.disks, ...(this.order.targets ?? [])];
  }

  private get bytesMoved(): number {
    return bytesMovedBy(this.guest?.record.process?.pid);
  }

  private frozen<T>(guest: Guest, work: () => Promise<T>): Promise<T> {
    const noting = (failure: string | null): Promise<T> => {
      this.freeze = { failure };
      return work();
    };
    // The agent of a paused guest would hear of the freeze only later, when it is unpaused.
    return guest.status.state === 'paused' ? noting('it was paused') : guest.channel.agent.frozen(noting);
  }

  private async command(guest: Guest, execute: string, args: object): Promise<unknown> {
    const answer = guest.monitor.call(execute, args, LONGEST_TIMER_MS);
    let seen = (this.bytesBefore = this.bytesMoved);
    try {
      while (!(await waitAtMost(STALL_MS, answer))) {
        if (this.bytesMoved === seen) throw new Failure(`QEMU made no progress for ${STALL_MS / 1000} s.`);
        seen = this.bytesMoved;
      }
      return await answer;
    } finally {
      this.bytesBefore = undefined;
    }
  }
}
