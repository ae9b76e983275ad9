// Claims the jobs that may begin, and does them. A job whose worker dies is begun again by another, or by this one's
// successor, so each is safe to repeat.
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Platform, SUBJECTS } from '#libs/bus';
import { LIVENESS_PERIOD_MS, nextClaim } from '#libs/control';
import { describeMs, isHeldBy, isWorkerKind, type Job, makeStorable } from '#libs/domain';
import type { Counter } from '#libs/metrics';
import { Alarm, Failure, logFailure, messageOf, pause } from '#libs/runtime';
import { Peers } from './peers';
import { Stores } from './stores';
import { Task } from './task';

/** For each job that it has, so that a worker with less to do claims the next. */
const YIELD_MS = 10;

/** While jobs wait, any change may let one begin. */
const REST_MS = 5;

const MAX_REASON_LENGTH = 1000;

@Injectable()
export class Dispatcher implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly stopping = new AbortController();
  private readonly alarm = new Alarm();
  private readonly tasks = new Map<string, Readonly<{ task: Task; ended: Promise<void> }>>();
  private readonly outcomes: Counter;

  constructor(
    private readonly platform: Platform,
    private readonly peers: Peers,
    private readonly stores: Stores,
  ) {
    const help = 'Jobs that this backup-worker has ended';
    this.outcomes = platform.metrics.counter(
      'drover_backup_worker_jobs_total',
      help,
      ['outcome'],
      [['done'], ['failed']],
    );
  }

  onApplicationBootstrap(): void {
    void this.run(this.stopping.signal);
  }

  /** Its jobs stay as they are in the log, for the next worker. */
  async onModuleDestroy(): Promise<void> {
    this.stopping.abort();
    this.alarm.ring();
    for (const { task } of this.tasks.values()) task.abort('its backup-worker is stopping');
    await Promise.all([...this.tasks.values()].map(({ ended }) => ended));
  }

  private async run(stopped: AbortSignal): Promise<void> {
    const { platform, peers } = this;
    if (!(await platform.begun(stopped))) return;
    const unsubscribe = platform.replica.onChanges((changes) => {
      if (platform.replica.cluster.jobs.hasWorkerJobs || changes.some(({ kind }) => kind === 'job')) this.alarm.ring();
    });
    const ticking = setInterval(() => this.tick(), LIVENESS_PERIOD_MS).unref();
    this.tick();
    while (!stopped.aborted) {
      this.follow();
      const claim = nextClaim(platform.replica.cluster, { worker: peers.self, isGone: (other) => peers.isGone(other) });
      if (!claim) {
        await Promise.all([this.alarm.sleep(LIVENESS_PERIOD_MS), pause(REST_MS, stopped)]);
        continue;
      }
      if (peers.hasOthers) await pause(YIELD_MS * this.tasks.size, stopped);
      const [reply] = await platform.propose('backup-worker', [claim], stopped);
      if (reply?.outcome !== 'done') await pause(YIELD_MS, stopped);
    }
    clearInterval(ticking);
    unsubscribe();
  }

  /** It does just what the log says that it has, so a claim whose answer was lost is not left lying. */
  private follow(): void {
    const { jobs } = this.platform.replica.cluster;
    const { self } = this.peers;
    for (const [id, { task }] of this.tasks) {
      if (!isHeldBy(jobs.get(id), self)) task.abort('it has ended, or another worker has it');
    }
    for (const job of jobs.claimed) {
      if (job.claim?.worker !== self || this.tasks.has(job.id)) continue;
      const task = new Task(job, self, this.platform, this.stores);
      this.tasks.set(job.id, { task, ended: this.perform(task).finally(() => this.tasks.delete(job.id)) });
    }
  }

  private async perform(task: Task): Promise<void> {
    const { job, signal, logger } = task;
    const error = await work(task).then(
      () => null,
      (thrown: unknown) => {
        const cause: unknown = signal.aborted ? signal.reason : thrown;
        if (!(cause instanceof Failure)) logger.error({ err: cause }, 'a job crashed');
        return makeStorable(messageOf(cause).slice(0, MAX_REASON_LENGTH));
      },
    );
    const isOwn = isHeldBy(this.platform.replica.cluster.jobs.get(job.id), this.peers.self);
    if (this.stopping.signal.aborted || (error !== null && !isOwn)) return;
    this.outcomes.inc({ outcome: error === null ? 'done' : 'failed' });
    if (error !== null) logger.warn({ cause: error }, 'a job failed');
    if (!isOwn) return;
    await task.record({ type: 'EndWork', error }, this.stopping.signal).catch(logFailure(logger, 'cannot end a job'));
  }

  private tick(): void {
    const { bus, replica } = this.platform;
    const tasks = [...this.tasks.values()].map(({ task }) => task);
    bus.emit(SUBJECTS.presence, { service: 'backup-worker', worker: this.peers.self });
    if (tasks.length === 0) return;
    bus.emit(SUBJECTS.jobProgress, { work: Object.fromEntries(tasks.map(({ job, progress }) => [job.id, progress])) });
    const { storageTimeoutMs } = replica.cluster.settings;
    for (const task of tasks) {
      if (task.idleMs > storageTimeoutMs && mayTimeOut(task.job))
        task.abort(`it made no progress for ${describeMs(storageTimeoutMs)} while ${task.progress.doing}`);
    }
  }
}

/** A guest's disks are worth waiting for, however long their store is away. */
const mayTimeOut = ({ kind }: Job): boolean => kind !== 'instant-restore';

async function work(task: Task): Promise<void> {
  const { kind } = task.job;
  const { WORK } = await import('./jobs/index.js');
  if (isWorkerKind(kind)) await WORK[kind](task);
}
