import { Cluster, type Command, type Job, jobQueueOf } from '#libs/domain';

/** A job fails when it stops making progress, and never because it is large. All this is on the listening clock. */
export class JobDeadlines {
  /** When each job of a host began, or last came further. */
  private readonly advancedAt = new Map<string, number>();

  constructor(private readonly cluster: Cluster) {}

  armAll(stamp: number): void {
    this.advancedAt.clear();
    for (const job of this.cluster.jobs.running) this.notice(job, stamp);
  }

  notice({ id, state, host, cancelling }: Job, stamp: number): void {
    if (state === 'running' && host !== null && !cancelling) this.advancedAt.set(id, stamp);
    else this.advancedAt.delete(id);
  }

  /** A job that waits its turn is not stuck while one ahead of it moves. */
  putOff(job: Job, stamp: number): void {
    const waiting = job.host === null ? [] : jobQueueOf(this.cluster, job.host).waiting;
    for (const each of [job, ...waiting]) this.notice(each, stamp);
  }

  /** By host, again and again until the log shows that the job is being cancelled. */
  due(elapsed: number): Map<string, Command[]> {
    const expiries = new Map<string, Command[]>();
    for (const [job, at] of this.advancedAt) {
      const host = elapsed >= at + this.cluster.settings.storageTimeoutMs && this.cluster.jobs.get(job)?.host;
      if (host) expiries.set(host, [...(expiries.get(host) ?? []), { type: 'ExpireJob', job }]);
    }
    return expiries;
  }
}
