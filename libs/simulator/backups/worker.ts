// A backup-worker. It claims by the real rule, and does just what the log says that it has.
import { LIVENESS_PERIOD_MS, nextClaim, WORKER_TIMEOUT_MS } from '#libs/control';
import { isHeldBy, isWorkerKind, type WorkerJobKind } from '#libs/domain';
import { Follower } from '../services/follower';
import type { ProcessTimers, World } from '../world/world';
import { backUp, backUpControlPlane } from './back-up';
import { check, repair, verify } from './damage';
import { bootTest, restore, restoreInstantly } from './restore';
import { carryOut, failureOf, Task, type Work, type Worker } from './task';
import { copy, openStore, prune, scan } from './upkeep';

const WORK: Readonly<Record<WorkerJobKind, (task: Task) => Work>> = {
  ...{ backup: backUp, 'control-plane-backup': backUpControlPlane, 'boot-test': bootTest },
  ...{ restore, 'instant-restore': restoreInstantly, 'get-file': verify },
  ...{ 'open-store': openStore, verify, check, repair, scan, copy, prune },
};

const REFUSED_PAUSE_MS = 100;

export class SimulatedWorker extends Follower {
  /** New at each start. */
  private readonly id = this.world.random.id();
  private readonly tasks = new Map<string, Task>();
  private readonly heardAt = new Map<string, number>();
  private listeningSince = this.world.clock.now;
  private isClaiming = false;

  constructor(world: World, self: ProcessTimers) {
    super(world, self);
    self.every(LIVENESS_PERIOD_MS, () => {
      world.publish(self.name, 'onPresence', (worker) => worker.onPresence?.(this.id));
      this.onChanges();
    });
  }

  /** Its own word comes back too. Silence counts only for as long as that does. */
  onPresence(worker: string): void {
    const { now } = this.world.clock;
    if (worker === this.id && now - (this.heardAt.get(worker) ?? now) > WORKER_TIMEOUT_MS / 2)
      this.listeningSince = now;
    this.heardAt.set(worker, now);
  }

  protected onChanges(): void {
    const { jobs } = this.cluster;
    for (const [id, task] of this.tasks) task.isAborted ||= !isHeldBy(jobs.get(id), this.id);
    for (const job of jobs.claimed) {
      if (job.claim?.worker !== this.id || this.tasks.has(job.id)) continue;
      const task = new Task(job, this.tools());
      this.tasks.set(job.id, task);
      carryOut(this.perform(task));
    }
    this.claim();
  }

  private claim(): void {
    if (this.isClaiming) return;
    const listenedUntil = this.heardAt.get(this.id) ?? -Infinity;
    const isGone = (worker: string): boolean =>
      listenedUntil - Math.max(this.listeningSince, this.heardAt.get(worker) ?? -Infinity) >= WORKER_TIMEOUT_MS;
    const claim = nextClaim(this.cluster, { worker: this.id, isGone });
    if (!claim) return;
    this.isClaiming = true;
    this.propose([claim], ([reply]) =>
      this.self.after(reply?.outcome === 'done' ? 0 : REFUSED_PAUSE_MS, () => {
        this.isClaiming = false;
        this.claim();
      }),
    );
  }

  private *perform(task: Task): Work {
    const { id, kind } = task.job;
    const error = isWorkerKind(kind) ? yield* failureOf(WORK[kind](task)) : null;
    if (isHeldBy(this.cluster.jobs.get(id), this.id) && !task.isAborted)
      yield* failureOf(task.record({ type: 'EndWork', error }));
    this.tasks.delete(id);
  }

  private tools(): Worker {
    const { id, self, world, cluster } = this;
    return {
      ...{ id, self, world, cluster },
      isHeard: (worker) =>
        worker === id || world.clock.now - (this.heardAt.get(worker) ?? -Infinity) < WORKER_TIMEOUT_MS,
      send: (command, done) => this.propose([command], ([reply]) => done(reply)),
    };
  }
}
