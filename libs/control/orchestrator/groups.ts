import { type Change, type Cluster, type Command, groupOf } from '#libs/domain';
import type { Moment, Proposer } from '../proposer';
import { GroupWatch } from './group-watch';

/** Looks only at groups that have changed or have a timer due, so one that has converged costs nothing. */
export class GroupKeeper implements Proposer {
  private readonly startedAfter: number;
  private readonly watches = new Map<string, GroupWatch>();

  constructor(private readonly cluster: Cluster) {
    this.startedAfter = cluster.position;
    for (const { id } of cluster.groups.values()) this.touch(id);
  }

  get wakeAt(): number {
    let earliest = Infinity;
    for (const { wakeAt } of this.watches.values()) earliest = Math.min(earliest, wakeAt);
    return earliest;
  }

  notice(change: Change): void {
    if (change.kind === 'group') this.touch(change.after.id);
    // A member that is being destroyed gets no event when the host of its remnant falls silent.
    if (change.kind === 'host' && change.before?.liveness !== change.after.liveness)
      for (const instance of this.cluster.instances.on(change.after.name).visitors.values())
        this.touch(groupOf(this.cluster, instance)?.id);
    if (change.kind === 'instance') this.touch(groupOf(this.cluster, change.after)?.id);
  }

  plan(now: Moment): Command[] {
    const steps: Command[] = [];
    for (const [id, watch] of this.watches) {
      const group = this.cluster.groups.get(id);
      if (!group) this.watches.delete(id);
      else if (watch.wakeAt <= now.steadyMs) steps.push(...watch.plan(group, now));
    }
    return steps;
  }

  private touch(id: string | undefined): void {
    if (id === undefined) return;
    const watch = this.watches.get(id) ?? new GroupWatch(this.cluster, this.startedAfter);
    watch.wakeAt = -Infinity;
    this.watches.set(id, watch);
  }
}
