// One `backup` or `restore` job. It serves its disks to a backup-worker, one attempt at a time, until its order ends it.
// One loop does all that changes anything. Calls only leave word for it, and wait.
import type { DiskExport, JobOrder, Progress } from '#libs/control';
import { Alarm, Failure, logFailure, messageOf, waitAtMost } from '#libs/runtime';
import type { ExportRequest } from '../../driver';
import type { Guest } from '../guest/guest';
import { ExporterAtRest } from './at-rest';
import { dropUnlisted, type Exporter, type ExportHost } from './exporter';
import { LiveExporter } from './live';

const CHECK_INTERVAL_MS = 500;
/** A QEMU that is busy must not make a call go unanswered. */
const CHECK_WAIT_MS = 2000;
const REMEMBERED_ATTEMPTS = 100;

const GUEST_STOPPED = 'The guest stopped during the backup.';

class Attempt {
  opened: DiskExport | undefined;
  fault: string | undefined;
  private readonly abort = new AbortController();
  readonly signal = this.abort.signal;
  private settle = (): void => undefined;
  /** Resolves once it is open, or over. */
  readonly settled = new Promise<void>((resolve) => (this.settle = resolve));

  constructor(readonly request: ExportRequest) {}

  succeed(opened: DiskExport): void {
    this.opened = opened;
    this.settle();
  }

  /** The first cause counts. */
  end(fault: string): void {
    this.fault ??= fault;
    this.abort.abort();
    this.settle();
  }

  requireSound(): void {
    if (this.fault !== undefined) throw new Failure(this.fault);
  }
}

export class ExportJob {
  /** As the worker last told. */
  progress: Progress | undefined;
  private readonly exporter: Exporter;
  /** The newest is last. */
  private attempts: Attempt[] = [];
  private readonly alarm = new Alarm();
  private readonly ending = new AbortController();
  private whyEnded: string | undefined;
  private isAgentStopping = false;

  /** `guest` is the one that has the disks open, if any. */
  constructor(
    private readonly host: ExportHost,
    public order: JobOrder,
    private readonly guest: Guest | undefined,
  ) {
    this.exporter = guest ? new LiveExporter(host, order, guest) : new ExporterAtRest(host, order);
    this.update(order);
  }

  update(order: JobOrder): void {
    this.order = order;
    if (order.finished) this.end('The job has finished.');
    if (order.cancel) this.cancel();
  }

  cancel(): void {
    this.end('It was cancelled.');
  }

  /** The next agent will have the job, and perhaps a newer order, so the checkpoints stay. */
  release(): void {
    this.isAgentStopping = true;
    this.end('The agent of this host is stopping.');
  }

  async run(): Promise<void> {
    const { guest, host, order } = this;
    void guest?.finished.then(() => this.end(GUEST_STOPPED));
    try {
      await host.disks.images.holding(order.disks, () => (guest ? this.whileRunning(guest) : this.serve()));
    } catch (error) {
      this.end(messageOf(error));
      throw new Failure(this.order.finished ? messageOf(error) : this.whyEnded);
    }
    if (!this.order.finished) throw new Failure(this.whyEnded);
    if (order.kind === 'restore') await this.requireDisks();
  }

  /** Gives null if it is not ready in time. */
  async open(request: ExportRequest, waitMs: number): Promise<DiskExport | null> {
    const attempt = this.find(request.attempt) ?? this.begin(request);
    await waitAtMost(waitMs, attempt.settled);
    attempt.requireSound();
    return attempt.opened ?? null;
  }

  async noteProgress(id: string, progress: Progress): Promise<void> {
    const attempt = this.find(id);
    if (!attempt) throw new Failure(this.whyEnded ?? 'The agent of the host has restarted, which ended the export.');
    await waitAtMost(CHECK_WAIT_MS, this.check(attempt));
    attempt.requireSound();
    this.progress = progress;
  }

  private find(id: string): Attempt | undefined {
    return this.attempts.find(({ request }) => request.attempt === id);
  }

  private begin(request: ExportRequest): Attempt {
    if (this.whyEnded !== undefined) throw new Failure(this.whyEnded);
    const attempt = new Attempt(request);
    this.attempts.at(-1)?.end('A later attempt has ended this export.');
    this.attempts = [...this.attempts.slice(-REMEMBERED_ATTEMPTS), attempt];
    this.progress = undefined;
    this.alarm.ring();
    return attempt;
  }

  private end(why: string): void {
    this.whyEnded ??= why;
    this.attempts.at(-1)?.end(this.whyEnded);
    this.ending.abort();
    this.alarm.ring();
  }

  private async whileRunning(guest: Guest): Promise<void> {
    try {
      await guest.disks.runJob(() => this.serve());
    } catch (error) {
      if (!(await guest.isOver())) throw error;
      this.end(GUEST_STOPPED);
    }
    if (guest.hasEnded) await this.dropCheckpoints().catch(this.warn);
  }

  private async serve(): Promise<void> {
    const { signal } = this.ending;
    try {
      if (!signal.aborted) await this.exporter.prepare(signal);
      if (!signal.aborted) await this.dropCheckpoints().catch(this.warn);
      while (!signal.aborted) {
        const attempt = this.attempts.at(-1);
        if (attempt && attempt.fault === undefined) await this.carryOut(attempt);
        else await this.alarm.sleep(CHECK_INTERVAL_MS);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    await this.exporter.close().catch((error: unknown) => {
      // A backup that has been read is good, whatever becomes of its export.
      if (this.order.kind === 'restore') throw error;
    });
    if (this.guest?.monitor.isClosed) await this.guest.finished;
    else await this.dropCheckpoints().catch(this.warn);
  }

  /** Returns once the attempt is over. What the job's last attempt leaves is cleared with the job. */
  private async carryOut(attempt: Attempt): Promise<void> {
    try {
      attempt.succeed(await this.exporter.open(attempt.request, attempt.signal));
    } catch (error) {
      await this.fail(attempt, error);
    }
    while (!attempt.signal.aborted) {
      await this.alarm.sleep(CHECK_INTERVAL_MS);
      await this.check(attempt);
    }
    if (this.ending.signal.aborted) return;
    await this.exporter.close().catch(this.warn);
    await this.dropCheckpoints().catch(this.warn);
  }

  private async check(attempt: Attempt): Promise<void> {
    if (!attempt.opened || attempt.signal.aborted) return;
    await this.exporter.check().catch((error: unknown) => this.fail(attempt, error));
  }

  private async fail(attempt: Attempt, error: unknown): Promise<void> {
    const isGuestOver = !(error instanceof Failure) && (await this.guest?.isOver());
    attempt.end(isGuestOver ? GUEST_STOPPED : messageOf(error));
    this.alarm.ring();
  }

  private async dropCheckpoints(): Promise<void> {
    if (this.order.kind !== 'backup' || this.isAgentStopping) return;
    await dropUnlisted(this.host.disks, this.order, this.guest?.hasEnded === false ? this.guest.disks.live : undefined);
  }

  private async requireDisks(): Promise<void> {
    const { disks } = this.host;
    await disks.refresh(this.order.disks);
    for (const spec of this.order.disks) await disks.ensure({ ...spec, exists: true }, this.ending.signal);
  }

  private readonly warn = (error: unknown): undefined =>
    logFailure(this.host.logger.child({ job: this.order.job }), 'cannot clear up after an export')(error);
}
