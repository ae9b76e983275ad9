// Takes a guest through the saves and migrations that are ordered for it, one attempt at a time, and back from those
// that fail or are called off.
//
// Two reports are promises. `sent` says that the guest cannot execute here again unless the order is withdrawn.
// `failed` says that the attempt has left nothing behind, and that the guest executes if it should. An attempt is on
// record before QEMU hears of it, so a new agent can keep both.
import type { DesiredState, MemoryFile, Progress, Transfer } from '#libs/control';
import { Failure, messageOf } from '#libs/runtime';
import { RECORD_DAMAGED } from '../../../runs/recover-record';
import type { TransferRecord } from '../../../runs/run-record';
import { CommandRefused } from '../../../system/json-socket';
import { type QemuProcess, shouldBePaused } from '../guest/qemu-process';
import { requireFilled } from '../guest/filling';
import type { Attempt, AttemptProgress } from './attempt';
import { FINAL_PAUSE_LIMIT_MS, FinalPause } from './final-pause';
import { Save } from './save';
import { Send } from './send';
import { announce, isFlowing, queryStream } from './stream';

const PERCENT_INTERVAL_MS = 1000;

export class OutgoingTransfer {
  private attempt: Attempt | undefined;
  /** A save has none. */
  private finalPause: FinalPause | undefined;
  private usefulBytes = 0;
  private progress = { whole: false, percent: 0, atMs: 0 };

  constructor(
    private readonly qemu: QemuProcess,
    private readonly pathOfMemory: (file: MemoryFile) => Promise<string>,
  ) {
    const { record } = this;
    if (record && !record.undone) this.attempt = this.attemptFor(record);
  }

  /** While it is, whether the guest executes is for this class alone to say. */
  get isUnderWay(): boolean {
    return this.attempt !== undefined;
  }

  get isUndoing(): boolean {
    return this.isUnderWay && this.record?.failure !== undefined;
  }

  get report(): Transfer | undefined {
    if (!this.record) return undefined;
    const { attempt, failure, file } = this.record;
    if (!this.isUnderWay) return { attempt, state: 'failed', reason: failure };
    if (this.progress.whole && file === undefined) return { attempt, state: 'sent' };
    return { attempt, state: 'sending', percent: this.progress.percent };
  }

  get work(): Progress | undefined {
    if (!this.attempt || this.isUndoing) return undefined;
    const doing = this.attempt instanceof Save ? 'saving its memory' : 'sending the guest';
    return { doing, doneBytes: this.usefulBytes, totalBytes: null };
  }

  /** Learns how far an earlier agent's attempt has come, and changes nothing. */
  async observe(state: string): Promise<void> {
    if (this.attempt && !this.isUndoing) this.progress.whole = await this.attempt.isWhole(state);
    if (this.progress.whole) this.finalPause?.end();
    else if (state === 'finish-migrate') this.finalPause?.begin();
  }

  /** Takes an event of QEMU's. */
  onEvent(event: string): void {
    if (event === 'STOP' && !this.isUndoing) this.finalPause?.begin();
    if (event === 'RESUME') this.finalPause?.end();
  }

  /** Takes the next step. Gives true once the guest's memory is saved and on record, and its process is to end. */
  async step(desired: DesiredState): Promise<boolean> {
    const ordered = (desired.send ?? desired.save)?.attempt;
    if (this.attempt && this.record?.attempt !== ordered) this.fail('it was cancelled');
    if (!this.attempt && ordered !== undefined && ordered !== this.record?.attempt) await this.begin(ordered, desired);
    if (this.attempt && !this.isUndoing && (await this.advance(this.attempt))) return true;
    if (this.attempt && this.isUndoing) await this.undo(this.attempt, desired);
    return false;
  }

  /** The agent is stopping. A save cannot go on without it, though a migration can. */
  async release(): Promise<void> {
    this.finalPause?.end();
    if (this.attempt instanceof Save) await this.attempt.cut();
  }

  /** The process is gone. Whatever a save has written counts for nothing, unless it was on record as whole by then. */
  async abandon(): Promise<void> {
    const { attempt } = this;
    this.finalPause?.end();
    if (!(attempt instanceof Save) || this.qemu.folder.record.end?.state === 'suspended') return;
    await attempt.cut();
    await attempt.clear();
    this.close();
  }

  private get record(): TransferRecord | undefined {
    return this.qemu.folder.record.transfer;
  }

  private attemptFor({ attempt, file, disks }: TransferRecord, order?: DesiredState['send']): Attempt {
    const { monitor, folder, wake, desired } = this.qemu;
    if (file !== undefined) return new Save(monitor, folder, file, wake);
    this.finalPause = new FinalPause(monitor, () => desired() !== undefined && desired()?.send?.attempt !== attempt);
    monitor.minTimeoutMs = 2 * FINAL_PAUSE_LIMIT_MS;
    return new Send(monitor, folder, disks, order);
  }

  private async begin(attempt: string, { send, save }: DesiredState): Promise<void> {
    this.progress = { whole: false, percent: 0, atMs: performance.now() };
    this.usefulBytes = 0;
    try {
      if (this.qemu.folder.record.salvaged) throw new Failure(RECORD_DAMAGED);
      requireFilled(this.qemu.folder.record);
      const file = save && !send ? await this.qemu.unlessEnding(this.pathOfMemory(save.to)) : undefined;
      this.attempt = this.attemptFor({ attempt, file, disks: send?.disks }, send);
      await this.qemu.folder.update({ transfer: { attempt, file, disks: send?.disks } });
      await this.attempt.begin();
    } catch (error) {
      if (this.attempt) this.fail(messageOf(error));
      else this.qemu.note({ transfer: { attempt, failure: messageOf(error), undone: true } });
    }
  }

  private async advance(attempt: Attempt): Promise<boolean> {
    if (this.progress.whole) return false;
    try {
      const progress = await this.qemu.unlessEnding(attempt.advance());
      if (progress !== 'whole') this.noteProgress(progress);
      else if (attempt instanceof Save) return await this.recordSuspension();
      else this.progress.whole = true;
      if (this.progress.whole) this.finalPause?.end();
    } catch (error) {
      if (!(error instanceof Failure || error instanceof CommandRefused)) throw error;
      this.fail(this.finalPause?.cause ?? error.message);
    }
    return false;
  }

  /** This is the point of no return, so the order is looked at once more. */
  private async recordSuspension(): Promise<boolean> {
    const { folder, desired } = this.qemu;
    if (folder.record.end || desired()?.save?.attempt !== this.record?.attempt) throw new Failure('it was cancelled');
    try {
      await folder.update({ end: { state: 'suspended' } });
      return true;
    } catch (error) {
      this.qemu.note({ end: undefined });
      throw new Failure(`cannot record the save: ${messageOf(error)}`);
    }
  }

  /** The percentage never falls, though a guest dirties memory that was sent, and it never claims to have finished. */
  private noteProgress({ fraction = 0, usefulBytes }: Exclude<AttemptProgress, 'whole'>): void {
    if (usefulBytes > this.usefulBytes) this.finalPause?.putOff();
    this.usefulBytes = usefulBytes;
    const percent = Math.min(99, Math.floor(fraction * 100));
    const atMs = performance.now();
    if (percent <= this.progress.percent || atMs - this.progress.atMs < PERCENT_INTERVAL_MS) return;
    this.progress = { whole: false, percent, atMs };
  }

  private fail(failure: string): void {
    const { record } = this;
    if (record && record.failure === undefined) this.qemu.note({ transfer: { ...record, failure } });
  }

  private async undo(attempt: Attempt, desired: DesiredState): Promise<void> {
    const { monitor, folder } = this.qemu;
    await attempt.cut();
    if (isFlowing(await queryStream(monitor))) await monitor.call('migrate_cancel');
    if (isFlowing(await queryStream(monitor))) return;
    const state = await monitor.state();
    if (state === 'finish-migrate') return;
    const staysPaused = shouldBePaused(desired, folder.record);
    if (state === 'postmigrate' || (state === 'paused' && !staysPaused)) await this.takeBack(staysPaused);
    if (await this.qemu.unlessEnding(attempt.clear())) this.close();
  }

  /**
   * Only `cont` makes QEMU take up its disks again, so a guest that is to stay paused executes for an instant. It is
   * refused while another process holds their locks, and the whole step is then repeated.
   */
  private async takeBack(staysPaused: boolean): Promise<void> {
    const { monitor } = this.qemu;
    await monitor.call('cont');
    if (staysPaused) await monitor.call('stop');
    // A target announces the guest as soon as it has received it.
    else await announce(monitor);
  }

  private close(): void {
    const { record } = this;
    this.finalPause?.end();
    this.attempt = this.finalPause = undefined;
    this.qemu.monitor.minTimeoutMs = 0;
    if (record) this.qemu.note({ transfer: { ...record, undone: true } });
  }
}
