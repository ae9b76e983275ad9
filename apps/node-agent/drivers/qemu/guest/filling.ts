// Sees the disks of one run that are `behind` through, until each stands alone.
//
// Without a worker, QEMU's reads wait. So does any command of its monitor that waits for reads, such as `stop`, and then
// the monitor answers nothing else. That is why this works beside the loop that steers the guest, and never in it.
import type { DiskSpec, Feed, Progress, StateFiles } from '#libs/control';
import { logFailure, type Logger, messageOf } from '#libs/runtime';
import type { RunRecord } from '../../../runs/run-record';
import { type Backing, bytesOf, DiskFeed, type FeedHost, notYetWhole, withProgress } from '../../../storage';
import type { GuestDisks } from '../disks/guest-disks';
import { DiskCopy } from './disk-copy';

const WAITING = 'waiting for a backup-worker';

const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);

/** Whatever copied or moved such a disk would take only the part that it holds so far. */
export function requireFilled({ spec }: RunRecord): void {
  const disk = spec.disks.find(({ behind }) => behind);
  if (disk) throw notYetWhole(disk);
}

export class Filling {
  /** By the ids of their disks. */
  private readonly copies = new Map<string, DiskCopy>();
  private readonly logger: Logger = this.host.logger;
  private readonly atWork = new Set<DiskCopy>();
  private lastCause: string | undefined;

  constructor(
    private readonly guest: GuestDisks,
    private readonly host: FeedHost,
  ) {
    const { path, record } = guest.qemu.folder;
    for (const spec of record.spec.disks.filter(({ behind }) => behind))
      this.copies.set(spec.id, new DiskCopy(new DiskFeed(spec, path, host), guest));
  }

  get isUnderWay(): boolean {
    return this.copies.size > 0;
  }

  /** A read of the guest's may have to wait for a worker. */
  get isStalled(): boolean {
    return [...this.copies.values()].some(({ feed }) => !feed.hasWorker);
  }

  get progress(): Progress | undefined {
    if (!this.isUnderWay) return undefined;
    const { spec, filled = [] } = this.guest.qemu.folder.record;
    const copies = [...this.copies.values()];
    const filledBytes = sum(spec.disks.filter(({ id }) => filled.includes(id)).map(bytesOf));
    return {
      doing: this.isStalled ? WAITING : 'restoring a disk',
      doneBytes: filledBytes + sum(copies.map(({ doneBytes }) => doneBytes)),
      totalBytes: filledBytes + sum(copies.map(({ totalBytes }) => totalBytes)),
    };
  }

  /** Gives null if that disk needs no worker. */
  async openFeed(disk: string, files: StateFiles): Promise<Feed | null> {
    const feed = this.copies.get(disk)?.feed;
    if (!feed) return null;
    if (this.guest.qemu.folder.record.process) await feed.listen();
    return this.copies.has(disk) ? feed.admit(files) : null;
  }

  /** For a QEMU that is about to start. It gives nothing for a disk that an earlier run has filled. */
  async backingOf(spec: DiskSpec, signal: AbortSignal): Promise<Backing | undefined> {
    const { disks } = this.guest;
    const copy = this.copies.get(spec.id);
    if (!copy) return undefined;
    if (!(await disks.partialMarkOf(spec).exists())) return this.noteFilled(copy).then(() => undefined);
    const waiting = { doing: WAITING, doneBytes: 0, totalBytes: null };
    return withProgress([disks.diskOf(spec).location], () => waiting, copy.feed.prepare(signal));
  }

  /** Takes the next step with each disk, unless the last is still being taken. It does not wait for them. */
  advance(): void {
    for (const copy of this.copies.values()) {
      if (this.atWork.has(copy)) continue;
      this.atWork.add(copy);
      void this.step(copy)
        .catch((error: unknown) => this.complain(messageOf(error)))
        .finally(() => this.atWork.delete(copy));
    }
  }

  /** Nothing is served or put on record after this. */
  async close(): Promise<void> {
    const copies = [...this.copies.values()];
    this.copies.clear();
    await Promise.all(copies.map(({ feed }) => feed.close()));
  }

  private async step(copy: DiskCopy): Promise<void> {
    const { qemu } = this.guest;
    await copy.feed.listen();
    if (!qemu.folder.record.boot || !(await copy.step())) return;
    await this.guest.disks.partialMarkOf(copy.feed.spec).remove();
    await this.noteFilled(copy);
  }

  private async noteFilled({ feed }: DiskCopy): Promise<void> {
    const { folder, note, wake } = this.guest.qemu;
    const { id } = feed.spec;
    if (!this.copies.delete(id)) return;
    const { spec, filled = [] } = folder.record;
    const disks = spec.disks.map((disk) => (disk.id === id ? { ...disk, behind: undefined, exists: true } : disk));
    note({ spec: { ...spec, disks }, filled: [...filled, id] });
    wake();
    await feed.remove().catch(logFailure(this.logger, 'cannot clean up after the restore of a disk'));
  }

  private complain(cause: string): void {
    if (cause === this.lastCause || this.guest.qemu.monitor.isClosed) return;
    this.lastCause = cause;
    this.logger.warn({ cause }, 'cannot go on with the restore of a disk; trying again');
  }
}
