// Steps long work toward what was asked: it gives queued migrations their turn, empties hosts that are draining, and
// keeps groups, services, storage and backup plans.
import { type Change, type Cluster, type Command, freeSlotsOn, type Instance } from '#libs/domain';
import type { Moment, Proposer } from '../proposer';
import { BackupPlanner } from './backups/planner';
import { DrainPlanner } from './drains/planner';
import { GroupPlanner } from './groups/planner';
import { ServicePlanner } from './services/planner';
import { StoragePlanner } from './storage/planner';

/** A queued migration waits for those ahead of it, and for a live change of its own guest. */
const mayFreeQueue = ({ before, after }: Change<'instance'>): boolean =>
  before?.migration !== after.migration || before.run?.change !== after.run?.change;

export class Orchestrator implements Proposer {
  /** In order of arrival. */
  private readonly queued = new Map<string, Instance>();
  /** Nothing has happened that could give one of them its turn. */
  private queueIsBlocked = false;
  private readonly drains = new DrainPlanner(this.cluster);
  private readonly planners = [
    new GroupPlanner(this.cluster),
    new ServicePlanner(this.cluster),
    new StoragePlanner(this.cluster),
    new BackupPlanner(this.cluster),
  ];

  constructor(private readonly cluster: Cluster) {
    for (const instance of cluster.instances.values()) this.noticeInstance(instance);
  }

  get wakeAt(): number {
    return this.cluster.root.recovering ? Infinity : Math.min(...this.planners.map(({ wakeAt }) => wakeAt));
  }

  notice(change: Change): void {
    for (const planner of this.planners) planner.notice(change);
    this.drains.notice(change);
    if (change.kind === 'cluster' || (change.kind === 'instance' && mayFreeQueue(change))) this.queueIsBlocked = false;
    if (change.kind === 'instance') this.noticeInstance(change.after);
  }

  plan(now: Moment): readonly Command[] {
    if (this.cluster.root.recovering) return [];
    const migrationsToBegin = this.queueIsBlocked ? [] : this.migrationsToBegin();
    this.queueIsBlocked = migrationsToBegin.length === 0;
    return [...migrationsToBegin, ...this.drains.plan(), ...this.planners.flatMap((planner) => planner.plan(now))];
  }

  private migrationsToBegin(): Command[] {
    const taken = new Map<string, number>();
    const isFree = (host: string): boolean => freeSlotsOn(this.cluster, host) > (taken.get(host) ?? 0);
    return [...this.queued.values()].flatMap(({ id, run, migration }) => {
      const hosts = run && migration && [run.host, migration.target.host];
      if (run?.change || !hosts?.every(isFree)) return [];
      for (const host of hosts) taken.set(host, (taken.get(host) ?? 0) + 1);
      return { type: 'BeginMigration', instance: id };
    });
  }

  private noticeInstance(instance: Instance): void {
    if (instance.migration?.phase === 'queued') this.queued.set(instance.id, instance);
    else this.queued.delete(instance.id);
  }
}
