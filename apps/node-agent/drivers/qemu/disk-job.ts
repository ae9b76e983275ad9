import type { JobOrder, Progress } from '#libs/control';
import { Failure, waitAtMost } from '#libs/runtime';
import type { Storage } from '../../storage';
import { bytesMovedBy } from '../../system/process';
import type { FileAccess } from '../../system/send-file';
import type { JobResult } from '../driver';
import type { Guest } from './guest/guest';

/** A snapshot of a large disk is a single command, so it is given up only when QEMU does nothing for this long. */
const STALL_MS = 600_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** One job, on disks that are at rest or that `guest` has open. */
export class DiskJob {
  private freeze: JobResult['freeze'];
  /** What QEMU had moved when it was given the command that it is busy with. */
  private bytesBefore: number | undefined;

  constructor(
    readonly order: JobOrder,
    private readonly storage: Storage,
    private readonly guest: Guest | undefined,
  ) {}

  get progress(): Progress | undefined {
    if (this.bytesBefore === undefined)
      return this.storage.progressOn([...this.order.disks, ...(this.order.targets ?? [])]);
    return { doing: 'working on a disk', doneBytes: Math.max(0, this.bytesMoved - this.bytesBefore), totalBytes: null };
  }

  async run(signal: AbortSignal): Promise<JobResult> {
    const { guest, order } = this;
    if (guest && (!guest.record.boot || guest.isLeaving))
      throw new Failure('The guest is starting, or being saved or moved.');
    // An earlier agent may have died in this very job, with the guest frozen.
    if (order.kind === 'snapshot' && guest?.status.state === 'running') await guest.channel.agent.thaw();
    const live = guest && {
      qmp: (execute: string, args: object) => this.command(guest, execute, args),
      pass: (path: string, access: FileAccess) => guest.files.pass(path, access),
      frozen: <T>(work: () => Promise<T>) => this.frozen(guest, work),
    };
    const perform = (): Promise<JobResult> => this.storage.runJob(order, live, signal);
    const outcome = await (guest ? guest.files.during(perform) : perform());
    return { ...outcome, ...(this.freeze && { freeze: this.freeze }) };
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
