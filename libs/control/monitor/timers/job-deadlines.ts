import { awaitsFiles, awaitsWorker, Cluster, type Command, type Job, jobQueueOf, jobStateOf } from '#libs/domain';

/** A job fails when it stops making progress, and never because it is large. All this is on the listening clock. */
export class JobDeadlines {
  /** When each job of a host began, or last came further. */
  private readonly advancedAt = new Map<string, number>();
  /** Those that were queued when that was. */
  private readonly waiting = new Set<string>();

  constructor(private readonly cluster: Cluster) {}

  armAll(stamp: number): void {
    this.advancedAt.clear();
    this.waiting.clear();
    for (const job of this.cluster.jobs.running) this.arm(job, stamp);
    for (const { name } of this.cluster.hosts.values()) this.moveQueue(name, stamp);
  }

  notice(job: Job, stamp: number): void {
    this.arm(job, stamp);
    if (job.host === null) return;
    if (job.state === 'done') this.moveQueue(job.host, stamp);
    else if (jobStateOf(this.cluster, job) === 'queued') this.waiting.add(job.id);
  }

  putOff(job: Job, stamp: number): void {
    this.arm(job, stamp);
    if (job.host !== null) this.moveQueue(job.host, stamp);
  }

  private arm(job: Job, stamp: number): void {
    const { id, state, host, cancelling, claim } = job;
    this.waiting.delete(id);
    if (state === 'running' && host !== null && !cancelling && !awaitsWorker(job) && !claim?.finished)
      this.advancedAt.set(id, stamp);
    else this.advancedAt.delete(id);
  }

  /** A job that waits its turn is not stuck while one ahead of it moves or is done, and its time begins with its turn. */
  private moveQueue(host: string, stamp: number): void {
    const { ordered, waiting } = jobQueueOf(this.cluster, host);
    for (const job of [...ordered.filter(({ id }) => this.waiting.has(id)), ...waiting]) this.arm(job, stamp);
    for (const { id } of waiting) this.waiting.add(id);
  }

  /** By host, again and again until the log shows that the job is being cancelled. */
  due(elapsed: number): Map<string, Command[]> {
    const expiries = new Map<string, Command[]>();
    const { storageTimeoutMs, uploadTimeoutMs } = this.cluster.settings;
    for (const [job, at] of this.advancedAt) {
      const found = this.cluster.jobs.get(job);
      const host = found && elapsed >= at + (awaitsFiles(found) ? uploadTimeoutMs : storageTimeoutMs) && found.host;
      if (host) expiries.set(host, [...(expiries.get(host) ?? []), { type: 'ExpireJob', job }]);
    }
    return expiries;
  }
}
