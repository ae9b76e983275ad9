import assert from 'node:assert';
import { EventEmitter, once } from 'node:events';
import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { HEADERS } from '#libs/contract';
import { etagOf, hostNamed, type Job, type JobKind, type Kind } from '#libs/domain';
import { ApiProblem } from '../http/problems';
import { type Exchange, hangUpSignal } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import type { CommandResult } from '../shared/commands';
import { MonitorReports } from '../shared/monitor-reports';

/** A job that misses its deadline ends only on its host's word, so this often the wait asks whether that can come. */
const ROUND_MS = 5000;

const FAILED: Readonly<Partial<Record<JobKind, string>>> = {
  'open-store': 'the store cannot be opened',
  'get-file': 'the file cannot be read',
};

@Injectable()
export class JobWaits {
  /** Each change of a job, under its id. */
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(
    platform: Platform,
    private readonly reader: ClusterReader,
    private readonly reports: MonitorReports,
  ) {
    platform.replica.onChanges((changes) => {
      for (const { kind, after } of changes) if (kind === 'job') this.changes.emit(after.id);
    });
  }

  /** The job once it is what is wanted or has ended, or as it is when the time is up or the caller has gone. */
  async until(found: Job, isWanted: (job: Job) => boolean, timeoutMs: number, hangUp: AbortSignal): Promise<Job> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const job = this.reader.cluster.jobs.get(found.id) ?? found;
      const leftMs = deadline - performance.now();
      if (job.state !== 'running' || isWanted(job) || leftMs <= 0 || hangUp.aborted) return job;
      // It leaves its host's queue with no event of its own.
      const signal = AbortSignal.timeout(Math.ceil(Math.min(leftMs, 1000)));
      await once(this.changes, job.id, { signal }).catch(() => undefined);
    }
  }

  /** For a request that would wait for one. */
  requireWorker(): void {
    if (!this.reports.isPresent('backup-worker'))
      throw new ApiProblem(
        'unavailable',
        'it takes a backup-worker, and none is heard. `drover serve backup-worker` runs one',
      );
  }

  /** Waits for a job, so that the answer to a request is its outcome. Throws if it failed. */
  async outcome(id: string, hangUp: AbortSignal): Promise<Job> {
    const { cluster } = this.reader;
    let job = cluster.jobs.get(id) ?? (await this.reader.entitiesAt('job', [id], cluster.position))[0];
    assert(job, `the log has no job ${id}`);
    while (job.state === 'running') {
      hangUp.throwIfAborted();
      if (job.cancelling && job.host !== null && hostNamed(this.reader.cluster, job.host)?.liveness !== 'up')
        throw new ApiProblem(
          'unavailable',
          `its host ${job.host} is silent, so the ${job.kind} may or may not be done`,
        );
      job = await this.until(job, () => false, ROUND_MS, hangUp);
    }
    if (job.state !== 'done')
      throw new ApiProblem('conflict', `${FAILED[job.kind] ?? `the ${job.kind} failed`}: ${job.reason ?? job.state}`);
    return job;
  }

  /** What a command is about, as any job of that command left it. That is the same however often it is retried. */
  async after<K extends Kind>(
    kind: K,
    answer: CommandResult<K>,
    exchange: Exchange,
  ): Promise<Pick<CommandResult<K>, 'entity' | 'position'>> {
    if (answer.job === undefined) return answer;
    const position = await this.reader.endOfCommand((await this.outcome(answer.job, hangUpSignal(exchange))).position);
    const [entity = answer.entity] = await this.reader.entitiesAt(kind, [answer.entity.id], position);
    exchange.reply.header(HEADERS.position, position).header(HEADERS.etag, etagOf(this.reader.cluster, entity));
    return { entity, position };
  }
}
