// Steps long work toward what was asked: it gives queued migrations their turn, empties hosts that are draining, and
// keeps groups and services.
import { type Change, type Cluster, type Command, freeSlotsOn, type Instance } from '#libs/domain';
import type { Moment, Proposer } from '../proposer';
import { DrainKeeper } from './drains';
import { GroupKeeper } from './groups';
import { ServiceKeeper } from './services';

export class Orchestrator implements Proposer {
  /** In order of arrival. */
  private readonly queued = new Map<string, Instance>();
  /** Nothing has happened that could give one of them its turn. */
  private queueIsStill = false;
  private readonly drains: DrainKeeper;
  private readonly keepers: readonly Required<Proposer>[];

  constructor(private readonly cluster: Cluster) {
    this.keepers = [new GroupKeeper(cluster), new ServiceKeeper(cluster)];
    this.drains = new DrainKeeper(cluster);
    for (const instance of cluster.instances.values()) this.noticeInstance(instance);
  }

  get wakeAt(): number {
    return this.cluster.root.recovering ? Infinity : Math.min(...this.keepers.map(({ wakeAt }) => wakeAt));
  }

  notice(change: Change): void {
    for (const keeper of this.keepers) keeper.notice(change);
    this.drains.notice(change);
    if (
      change.kind === 'cluster' ||
      (change.kind === 'instance' && change.before?.migration !== change.after.migration)
    )
      this.queueIsStill = false;
    if (change.kind === 'instance') this.noticeInstance(change.after);
  }

  plan(now: Moment): readonly Command[] {
    if (this.cluster.root.recovering) return [];
    const turns = this.queueIsStill ? [] : this.turns();
    this.queueIsStill = turns.length === 0;
    return [...turns, ...this.drains.plan(), ...this.keepers.flatMap((keeper) => keeper.plan(now))];
  }

  private turns(): Command[] {
    const taken = new Map<string, number>();
    const isFree = (host: string): boolean => freeSlotsOn(this.cluster, host) > (taken.get(host) ?? 0);
    return [...this.queued.values()].flatMap(({ id, run, migration }) => {
      const hosts = run && migration && [run.host, migration.target.host];
      if (!hosts?.every(isFree)) return [];
      for (const host of hosts) taken.set(host, (taken.get(host) ?? 0) + 1);
      return { type: 'BeginMigration', instance: id };
    });
  }

  private noticeInstance(instance: Instance): void {
    if (instance.migration?.phase === 'queued') this.queued.set(instance.id, instance);
    else this.queued.delete(instance.id);
  }
}
