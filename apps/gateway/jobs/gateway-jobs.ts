// The jobs that gateways do. Each gateway tells the others which it has, and how far they are. One that nobody has
// mentioned for a while has lost its gateway, and is begun again if it can be. Two gateways may do that at once, which
// wastes work and no more: a job's result is logged in the command that ends it.
import assert from 'node:assert';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Platform, SUBJECTS } from '#libs/bus';
import type { Progress } from '#libs/control';
import type { Command, Job, JobKind } from '#libs/domain';
import { logFailure } from '#libs/runtime';
import { ApiProblem } from '../http/problems';
import type { Exchange } from '../http/serve';
import { Commands } from '../shared/commands';
import { MonitorReports } from '../shared/monitor-reports';

const TICK_MS = 1000;
const ABANDONED_MS = 15_000;

/** `progress` is the job's to keep up to date. `signal` says that the job has ended in the log. */
export type Doing = {
  readonly job: Job & Readonly<{ project: string }>;
  readonly signal: AbortSignal;
  progress: Progress;
};

type Work<Result> = (doing: Doing) => Promise<Result>;

@Injectable()
export class GatewayJobs implements OnModuleDestroy {
  private readonly own = new Map<string, Readonly<{ doing: Doing; abort: AbortController }>>();
  private readonly resumable = new Map<JobKind, Work<unknown>>();
  private readonly ticking = setInterval(() => this.tick(), TICK_MS).unref();
  /** By job: when this gateway saw that no other had mentioned it. */
  private unheardSince = new Map<string, number>();
  private isClosed = false;

  constructor(
    private readonly commands: Commands,
    private readonly platform: Platform,
    private readonly reports: MonitorReports,
  ) {
    platform.replica.onChanges((changes) => {
      for (const change of changes) {
        if (change.kind === 'job' && change.after.state !== 'running' && change.after.state !== 'done')
          this.own
            .get(change.after.id)
            ?.abort.abort(new ApiProblem('conflict', `the ${change.after.kind} failed: ${change.after.reason ?? ''}`));
      }
    });
  }

  onModuleDestroy(): void {
    this.isClosed = true;
    clearInterval(this.ticking);
    for (const { abort } of this.own.values()) abort.abort(new ApiProblem('unavailable', 'this gateway is stopping'));
  }

  /** Says how a job of this kind is done without its caller. Any other fails with its gateway. */
  resumeWith(kind: JobKind, work: Work<unknown>): void {
    this.resumable.set(kind, work);
  }

  /** `work` ends with a command that names the job in `endsJob`. */
  async run<Result>(
    exchange: Exchange,
    request: Omit<Command<'BeginGatewayJob'>, 'type'>,
    work: Work<Result>,
  ): Promise<Result> {
    const submission = {
      command: { type: 'BeginGatewayJob', ...request } as const,
      actor: exchange.request.caller.name,
    };
    const { job: id = '' } = await this.commands.submit('job', exchange, submission);
    const job = this.platform.replica.cluster.jobs.get(id);
    assert(job, 'the job was just begun');
    return this.perform(job, work);
  }

  private async perform<Result>(job: Job, work: Work<Result>): Promise<Result> {
    const abort = new AbortController();
    const { project } = job;
    assert(project !== null, "a gateway's job is in a project");
    const doing = {
      job: { ...job, project },
      signal: abort.signal,
      progress: { doing: 'starting', doneBytes: 0, totalBytes: null },
    };
    this.own.set(job.id, { doing, abort });
    try {
      const result = await work(doing);
      // A retry was answered with what the first try made.
      if (this.platform.replica.cluster.jobs.get(job.id)?.state === 'running') await this.end(job, null);
      return result;
    } catch (error) {
      const cause: unknown = abort.signal.aborted ? abort.signal.reason : error;
      const isLeft = this.isClosed && this.resumable.has(job.kind);
      if (!isLeft) await this.end(job, error instanceof ApiProblem ? error.message : 'its gateway failed');
      throw cause;
    } finally {
      this.own.delete(job.id);
    }
  }

  /** If this does not get through, the job is found abandoned later. */
  private async end({ id, user }: Job, error: string | null): Promise<void> {
    const { bus, replica } = this.platform;
    const reply = await bus.submit({ command: { type: 'EndGatewayJob', job: id, error }, actor: user });
    if (reply.outcome === 'done') await replica.reach(reply.position, TICK_MS);
  }

  private tick(): void {
    const { bus, replica, logger } = this.platform;
    const work = Object.fromEntries([...this.own].map(([id, { doing }]) => [id, doing.progress]));
    if (this.own.size > 0) bus.emit(SUBJECTS.jobProgress, { work });
    const now = performance.now();
    const unheard = replica.cluster.jobs.on(null).filter(({ id }) => !this.own.has(id) && !this.reports.progressOf(id));
    this.unheardSince = new Map(unheard.map(({ id }) => [id, this.unheardSince.get(id) ?? now]));
    for (const job of unheard.filter(({ id }) => now - (this.unheardSince.get(id) ?? now) >= ABANDONED_MS)) {
      const resume = this.resumable.get(job.kind);
      this.unheardSince.delete(job.id);
      const attempt = resume ? this.perform(job, resume) : this.end(job, 'its gateway stopped');
      attempt.catch(logFailure(logger, 'a job that had lost its gateway failed'));
    }
  }
}

/** Passes the chunks on, counts them as the job's progress, and stops when the job is called off. */
export async function* counted(
  chunks: AsyncIterable<Buffer>,
  doing: Doing,
  step: string,
  totalBytes: number | null,
): AsyncGenerator<Buffer> {
  let doneBytes = 0;
  for await (const chunk of chunks) {
    doing.signal.throwIfAborted();
    doneBytes += chunk.length;
    doing.progress = { doing: step, doneBytes, totalBytes };
    yield chunk;
  }
}
