// Steps long work toward what was asked: it gives queued migrations their turn, empties hosts that are draining, and
// keeps groups and services.
import {
  type Change,
  type Cluster,
  type Command,
  freeSlotsOn,
  type Host,
  type Instance,
  standingOf,
} from '#libs/domain';
import type { Moment, Proposer } from '../proposer';
import { GroupKeeper } from './groups';
import { ServiceKeeper } from './services';

export class Orchestrator implements Proposer {
  /** In order of arrival. */
  private readonly queued = new Map<string, Instance>();
  private readonly draining = new Map<string, Host>();
  private readonly keepers: readonly Required<Proposer>[];

  constructor(private readonly cluster: Cluster) {
    this.keepers = [new GroupKeeper(cluster), new ServiceKeeper(cluster)];
    for (const host of cluster.hosts.values()) this.noticeHost(host);
    for (const instance of cluster.instances.values()) this.noticeInstance(instance);
  }

  get wakeAt(): number {
    return this.cluster.root.recovering ? Infinity : Math.min(...this.keepers.map(({ wakeAt }) => wakeAt));
  }

  notice(change: Change): void {
    for (const keeper of this.keepers) keeper.notice(change);
    if (change.kind === 'host') this.noticeHost(change.after);
    if (change.kind === 'instance') this.noticeInstance(change.after);
  }

  plan(now: Moment): readonly Command[] {
    if (this.cluster.root.recovering) return [];
    const drains = [...this.draining.values()].flatMap((host) => this.drain(host));
    return [...this.turns(), ...drains, ...this.keepers.flatMap((keeper) => keeper.plan(now))];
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

  private drain(host: Host): Command[] {
    if (!host.drain) return [];
    const { state, due } = standingOf(this.cluster, host, host.drain);
    if (state === 'drained') return host.drain.done ? [] : [{ type: 'FinishDrain', host: host.id }];
    return due.map(({ id }) => ({ type: 'EvacuateInstance', instance: id }));
  }

  private noticeHost(host: Host): void {
    if (host.drain && !host.removed) this.draining.set(host.id, host);
    else this.draining.delete(host.id);
  }

  private noticeInstance(instance: Instance): void {
    if (instance.migration?.phase === 'queued') this.queued.set(instance.id, instance);
    else this.queued.delete(instance.id);
  }
}
