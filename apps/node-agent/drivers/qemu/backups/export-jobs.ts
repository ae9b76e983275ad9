// A host's `backup` and `restore` jobs, as calls and orders find them.
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import type { DiskExport, JobOrder, Progress } from '#libs/control';
import { Failure, type Logger, waitAtMost } from '#libs/runtime';
import { openFolder, type Storage } from '../../../storage';
import { ScratchSpace } from '../../../storage/backups';
import type { ExportRequest, Exports, JobResult } from '../../driver';
import type { Guest } from '../guest/guest';
import { ExportJob } from './export-job';
import type { ExportHost } from './exporter';

type Parts = Readonly<{ dir: string; storage: Storage; migrationAddress: string; logger: Logger }>;

/** How long a call waits in all: for orders that it has overtaken, and then for its export. */
const CALL_WAIT_MS = 3000;
/** A daemon that is slower to close dies with the agent. */
const CLOSE_WAIT_MS = 5000;
/** A worker that has yet to hear that its job has ended is told why. */
const REMEMBERED_JOBS = 100;

export const isExport = ({ kind }: JobOrder): boolean => kind === 'backup' || kind === 'restore';

export class ExportJobs implements Exports {
  private readonly host: ExportHost;
  private readonly running = new Map<ExportJob, Promise<unknown>>();
  private ended: ExportJob[] = [];
  private readonly arrivals = new EventEmitter().setMaxListeners(0);

  constructor(private readonly parts: Parts) {
    const { dir, storage, migrationAddress: address, logger } = parts;
    const folder = join(dir, 'exports');
    this.host = {
      disks: storage.disks,
      scratch: new ScratchSpace(folder, storage.disks.jail),
      folder,
      address,
      logger,
    };
  }

  /** Deletes what a killed agent left. */
  prepare(): Promise<void> {
    return openFolder(this.host.folder);
  }

  async close(): Promise<void> {
    for (const job of this.running.keys()) job.release();
    await waitAtMost(CLOSE_WAIT_MS, Promise.allSettled(this.running.values()));
  }

  async run(order: JobOrder, guest: Guest | undefined, signal: AbortSignal): Promise<JobResult> {
    if (guest && order.kind === 'restore') throw new Failure('A guest has the disks that were to be restored.');
    const job = new ExportJob(this.host, order, guest);
    if (signal.aborted) job.cancel();
    signal.addEventListener('abort', () => job.cancel(), { once: true });
    const running = job.run();
    this.running.set(job, running);
    this.arrivals.emit(`job ${order.job}`);
    try {
      await running;
      return { digests: [] };
    } finally {
      this.running.delete(job);
      this.ended = [job, ...this.ended.slice(0, REMEMBERED_JOBS)];
    }
  }

  update(order: JobOrder): void {
    this.find(order.job)?.update(order);
  }

  async open(request: ExportRequest): Promise<DiskExport | null> {
    const deadlineMs = performance.now() + CALL_WAIT_MS;
    if (!this.find(request.job)) {
      const signal = AbortSignal.timeout(CALL_WAIT_MS);
      await once(this.arrivals, `job ${request.job}`, { signal }).catch(() => undefined);
    }
    return this.find(request.job)?.open(request, Math.max(0, deadlineMs - performance.now())) ?? null;
  }

  async noteProgress(id: string, attempt: string, progress: Progress): Promise<void> {
    const job = this.find(id);
    if (!job) throw new Failure('The host does not have the job, so it has no export. Its agent may have restarted.');
    await job.noteProgress(attempt, progress);
  }

  progress(): { id: string; progress: Progress | undefined }[] {
    return [...this.running.keys()].map(({ order, progress }) => ({
      id: order.job,
      progress: progress ?? this.parts.storage.progressOn(order.disks),
    }));
  }

  private find(id: string): ExportJob | undefined {
    return [...this.running.keys(), ...this.ended].find(({ order }) => order.job === id);
  }
}
