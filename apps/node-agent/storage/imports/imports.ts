// The imports that a host has been ordered, and the streams that bring their files.
import { EventEmitter, once } from 'node:events';
import type { Duplex } from 'node:stream';
import type { ImportOrder, JobOrder, Progress, PurposeOf } from '#libs/control';
import { type FoundMachine, stagingIdOf } from '#libs/domain';
import { Failure } from '#libs/runtime';
import type { Disks } from '../disks';
import { ImportJob } from './import-job';
import { framedPieces, plainPieces } from './pieces';

/** A gateway may hear of a job a moment before its host does. */
const NEW_JOB_MS = 5000;

type Received = Readonly<{ receivedBytes: readonly number[] }>;

export class Imports {
  private readonly jobs = new Map<string, ImportJob>();
  private readonly begun = new EventEmitter().setMaxListeners(0);

  constructor(private readonly disks: Disks) {}

  /** An order with no disks is for the first step. The staged files stay until they are purged. */
  async run(job: JobOrder, order: ImportOrder, signal: AbortSignal): Promise<Readonly<{ found?: FoundMachine }>> {
    if (job.cancel) throw new Failure('It was cancelled.');
    const work = this.jobs.get(job.job) ?? (await ImportJob.open(this.disks, order));
    this.jobs.set(job.job, work);
    this.begun.emit(job.job);
    if (job.disks.length === 0) return { found: await work.find(signal) };
    await work.fill(job, signal);
    return {};
  }

  /** Its files are being purged. */
  forget(id: string): void {
    for (const job of this.jobs.keys()) if (stagingIdOf(job) === id) this.jobs.delete(job);
  }

  progress(): (Progress & { id: string })[] {
    return [...this.jobs].map(([id, { progress }]) => ({ id, ...progress }));
  }

  async receive({ job, file, offset, framed }: PurposeOf<'import-file'>, stream: Duplex): Promise<Received> {
    const work = await this.awaitJob(job);
    const pieces = (framed ? framedPieces : plainPieces)(stream, offset);
    const stop = (): void => void stream.destroy(new Failure('the import has ended, or the file is being sent again'));
    await work.receive({ file, offset, pieces, stop });
    return { receivedBytes: work.receivedBytes };
  }

  async state({ job, links }: PurposeOf<'import-state'>): Promise<Received> {
    const work = await this.awaitJob(job);
    if (links) await work.link(links);
    return { receivedBytes: work.receivedBytes };
  }

  private async awaitJob(job: string): Promise<ImportJob> {
    if (!this.jobs.has(job))
      await once(this.begun, job, { signal: AbortSignal.timeout(NEW_JOB_MS) }).catch(() => undefined);
    const work = this.jobs.get(job);
    if (!work) throw new Failure('its host has not been told of the import yet');
    return work;
  }
}
