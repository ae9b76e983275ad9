// One job of a simulated backup-worker. Its work is a generator, which yields wherever the real one awaits.
import type { Reply } from '#libs/control';
import { type Cluster, type Command, isStored, type Job, type StoredBackup } from '#libs/domain';
import type { BackupHost } from '../world/listener';
import type { Lock, SimulatedStore, Snapshot } from '../world/store';
import type { ProcessTimers, World } from '../world/world';

export type Work<Result = void> = Generator<(resume: () => void) => void, Result, void>;

export class WorkFailed extends Error {}

type WorkerCommand = Extract<Command, Readonly<{ job: string; worker: string }>>;
type Unsigned<Each> = Each extends unknown ? Omit<Each, 'job' | 'worker'> : never;

export type Worker = Readonly<{
  id: string;
  self: ProcessTimers;
  world: World;
  cluster: Cluster;
  isHeard: (worker: string) => boolean;
  send: (command: Command, done: (reply: Reply | undefined) => void) => void;
}>;

const CALL_MS = 2000;
const LOCK_TRIES = 5;

function* until<Result>(start: (done: (result: Result) => void) => void): Work<Result | undefined> {
  let outcome: Result | undefined;
  yield (resume) =>
    start((result) => {
      outcome = result;
      resume();
    });
  return outcome;
}

export function carryOut(work: Work): void {
  const step = work.next();
  if (!step.done) step.value(() => carryOut(work));
}

export class Task {
  readonly world: World = this.worker.world;
  readonly cluster: Cluster = this.worker.cluster;
  readonly storeName: string = this.job.work.stores?.[0] ?? '';
  readonly store: SimulatedStore = this.world.storeOf(this.storeName);
  /** It has ended in the log, or another worker has it. */
  isAborted = false;
  private readonly locks = new Map<SimulatedStore, Lock>();

  constructor(
    readonly job: Job,
    private readonly worker: Worker,
  ) {}

  get backups(): StoredBackup[] {
    return (this.job.work.backups ?? []).flatMap((id) => this.cluster.backups.get(id) ?? []).filter(isStored);
  }

  /** That of its backup. */
  get snapshot(): Snapshot {
    const snapshot = this.store.snapshots.get(this.backups[0]?.stored.snapshot ?? '');
    if (!snapshot) throw new WorkFailed('its backup is not in its store');
    return snapshot;
  }

  knownDamageIn(store = this.storeName): readonly string[] {
    return this.cluster.stores.named(store)[0]?.damagedPacks ?? [];
  }

  /** By default, for the time that real work takes. */
  *linger(ms = this.world.random.duration(...this.world.workMs)): Work {
    yield (resume) => this.worker.self.after(ms, resume);
  }

  /** The same, and then it fails if it has lost its job or a lock. */
  *pause(ms?: number): Work {
    yield* this.linger(ms);
    this.requireLeave();
  }

  *locking<Result>(isExclusive: boolean, work: () => Work<Result>, store = this.store): Work<Result> {
    const lock = { worker: this.worker.id, isExclusive };
    for (let tries = 1; !store.lock(lock, this.worker.isHeard); tries++) {
      if (tries === LOCK_TRIES) throw new WorkFailed('the store is locked');
      yield* this.pause();
    }
    this.locks.set(store, lock);
    try {
      yield* this.pause();
      if (this.world.random.chance(this.world.outages / 2)) throw new WorkFailed('the store gave an error');
      return yield* work();
    } finally {
      this.locks.delete(store);
      store.locks.delete(lock);
    }
  }

  /** Gives nothing if the host does not answer. */
  *call<Answer>(host: string, question: (host: BackupHost) => Answer): Work<Answer | undefined> {
    const { world, self } = this.worker;
    const inThisLife = self.bind();
    const answer = yield* until<Answer | undefined>((done) => {
      let isWaiting = true;
      const finish = (result?: Answer): void => {
        if (!isWaiting) return;
        isWaiting = false;
        done(result);
      };
      const respond = (exports: BackupHost): void => {
        const result = question(exports);
        world.network.send(host, self.name, () => inThisLife(() => finish(result)));
      };
      world.publish(self.name, 'onBackupCall', (agent) => agent.onBackupCall?.(respond), host);
      self.after(CALL_MS, () => finish());
    });
    this.requireLeave();
    return answer;
  }

  record(unsigned: Unsigned<WorkerCommand>): Work {
    return this.send({ ...unsigned, job: this.job.id, worker: this.worker.id });
  }

  /** Until its outcome is known, even if the job has ended meanwhile. */
  *send(command: Command): Work {
    for (;;) {
      const reply = yield* until<Reply | undefined>((done) => this.worker.send(command, done));
      if (reply?.outcome === 'done') return;
      if (reply?.outcome === 'refused') throw new WorkFailed(reply.refusal.detail);
    }
  }

  private requireLeave(): void {
    if (this.isAborted) throw new WorkFailed('it has ended, or another worker has it');
    for (const [store, lock] of this.locks) if (!store.locks.has(lock)) throw new WorkFailed('its lock has lapsed');
  }
}

export function* failureOf(work: Work): Work<string | null> {
  try {
    yield* work;
    return null;
  } catch (error) {
    if (error instanceof WorkFailed) return error.message;
    throw error;
  }
}
