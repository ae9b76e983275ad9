import { type Change, type Cluster, type Command, groupOf } from '#libs/domain';
import type { Moment, Proposer } from '../../proposer';
import { GroupWatch } from './group-watch';

/** In one plan, so that thousands of groups hold up neither this process nor the manager's other work. */
const MAX_LOOKS = 250;

/** Looks only at groups that have changed or have a timer due, so one that has converged costs nothing. */
export class GroupPlanner implements Proposer {
  private readonly startedAfter = this.cluster.position;
  private readonly watches = new Map<string, GroupWatch>();
  /** In order of arrival. */
  private readonly due = new Set<string>();
  /** When each of those that have a timer is due. */
  private readonly alarms = new Map<string, number>();

  constructor(private readonly cluster: Cluster) {
    for (const { id } of cluster.groups.values()) this.touch(id);
  }

  get wakeAt(): number {
    if (this.due.size > 0) return -Infinity;
    let earliest = Infinity;
    for (const at of this.alarms.values()) earliest = Math.min(earliest, at);
    return earliest;
  }

  notice(change: Change): void {
    if (change.kind === 'group') this.touch(change.after.id);
    // A member that is being destroyed gets no event when the host of its leftover run falls silent.
    if (change.kind === 'host' && change.before?.liveness !== change.after.liveness)
      for (const instance of this.cluster.instances.on(change.after.name).visitors.values())
        this.touch(groupOf(this.cluster, instance)?.id);
    if (change.kind === 'instance') this.touch(groupOf(this.cluster, change.after)?.id);
  }

  plan(now: Moment): Command[] {
    for (const [id, at] of this.alarms) if (at <= now.steadyMs) this.touch(id);
    const turn: string[] = [];
    for (const id of this.due) if (turn.push(id) >= MAX_LOOKS) break;
    return turn.flatMap((id) => this.look(id, now));
  }

  private look(id: string, now: Moment): Command[] {
    this.due.delete(id);
    this.alarms.delete(id);
    const group = this.cluster.groups.get(id);
    if (!group) {
      this.watches.delete(id);
      return [];
    }
    const watch = this.watches.get(id) ?? new GroupWatch(this.cluster, this.startedAfter);
    this.watches.set(id, watch);
    const steps = watch.plan(group, now);
    // A step may be lost on its way, so the group is looked at again whatever comes of it.
    if (steps.length > 0) this.due.add(id);
    else if (watch.wakeAt < Infinity) this.alarms.set(id, watch.wakeAt);
    return steps;
  }

  private touch(id: string | undefined): void {
    if (id !== undefined) this.due.add(id);
  }
}
