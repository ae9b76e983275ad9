import type { Bus, Platform } from '#libs/bus';
import type { Progress } from '#libs/control';
import type { Session, Watch } from '#libs/disk-backup';
import { type Backup, type Cluster, type Command, isStored, type Job, type StoredBackup } from '#libs/domain';
import { Failure, type Logger } from '#libs/runtime';
import type { Stores } from './stores';

type WorkerCommand = Extract<Command, Readonly<{ job: string; worker: string }>>;

type Unsigned<Each> = Each extends unknown ? Omit<Each, 'job' | 'worker'> : never;

/** One job, as the worker that has it sees it. */
export class Task {
  progress: Progress = { doing: 'opening the store', doneBytes: 0, totalBytes: null };
  private readonly ending = new AbortController();
  /** It has ended in the log, another worker has it, it stands still, or this worker is stopping. */
  readonly signal = this.ending.signal;
  readonly logger: Logger;
  private movedAt = performance.now();

  constructor(
    readonly job: Job,
    private readonly worker: string,
    private readonly platform: Platform,
    readonly stores: Stores,
  ) {
    this.logger = platform.logger.child({ service: 'backup-worker', job: job.id, kind: job.kind });
  }

  get cluster(): Cluster {
    return this.platform.replica.cluster;
  }

  get bus(): Bus {
    return this.platform.bus;
  }

  get now(): number {
    return this.platform.now();
  }

  /** The name of its store. */
  get store(): string {
    return this.job.work.stores?.[0] ?? '';
  }

  get backup(): Backup {
    const backup = this.cluster.backups.get(this.job.work.backups?.[0] ?? '');
    if (!backup) throw new Failure('Its backup was deleted.');
    return backup;
  }

  get storedBackup(): StoredBackup {
    const { backup } = this;
    if (!isStored(backup)) throw new Failure('Its backup is not in its store.');
    return backup;
  }

  /** How long it has made no progress. */
  get idleMs(): number {
    return performance.now() - this.movedAt;
  }

  abort(why: string): void {
    this.ending.abort(new Failure(why));
  }

  /** Begins a step, and gives what that reports to. */
  step(doing: string, signal = this.signal): Watch {
    const onProgress = (doneBytes: number, totalBytes: number | null): void => {
      if (doneBytes !== this.progress.doneBytes || doing !== this.progress.doing) this.keepAlive();
      this.progress = { doing, doneBytes, totalBytes };
    };
    onProgress(0, null);
    return { signal, onProgress };
  }

  /** For a wait that has a limit of its own. */
  keepAlive(): void {
    this.movedAt = performance.now();
  }

  /** With the store's shared lock. */
  read<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return this.stores.read(this.store, this.signal, work);
  }

  /** Sends it until its outcome is known, or the signal. Each of a worker's commands is safe to repeat. */
  async record(unsigned: Unsigned<WorkerCommand>, signal = this.signal): Promise<void> {
    const command = { ...unsigned, job: this.job.id, worker: this.worker };
    do {
      const [reply] = await this.platform.propose('backup-worker', [command], signal);
      if (reply?.outcome === 'done') return;
      if (reply?.outcome === 'refused') throw new Failure(reply.refusal.detail);
      if (reply?.outcome === 'crashed') throw new Error(reply.detail);
      this.keepAlive();
    } while (!signal.aborted);
    signal.throwIfAborted();
  }
}
