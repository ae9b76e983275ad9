// Empties the hosts that are draining. A drain with nothing to do sleeps until something changes that could help it.
import {
  activeDrainOf,
  type Change,
  type Cluster,
  type Command,
  type DrainProgress,
  groupOf,
  hostsOf,
  type Instance,
  drainProgressOf,
  roomIndexOf,
} from '#libs/domain';

/** The manager chooses a host for each, and all else waits meanwhile. */
const MAX_PLAN = 100;

type BlockedDrain = Pick<DrainProgress, 'state' | 'waitsFor'>;

export class DrainPlanner {
  /** By name, in the order of their turns. */
  private readonly awake = new Set<string>();
  private readonly asleep = new Map<string, BlockedDrain>();
  private readonly changedGroups = new Set<string>();
  private roomsSeen: number | undefined;

  constructor(private readonly cluster: Cluster) {
    for (const host of cluster.hosts.values()) if (activeDrainOf(host)) this.awake.add(host.name);
  }

  notice(change: Change): void {
    if (change.kind === 'host' && [change.before, change.after].some((host) => host && activeDrainOf(host)))
      this.wake(change.after.name);
    if (this.asleep.size === 0) return;
    if (['host', 'pool', 'volume', 'job'].includes(change.kind)) this.wakeIf(({ waitsFor }) => waitsFor.space);
    if (change.kind === 'volume' && this.asleep.has(change.after.host ?? '')) this.wake(change.after.host ?? '');
    if (change.kind === 'instance') for (const each of [change.before, change.after]) this.noticeInstance(each);
    else if (change.kind === 'group') this.changedGroups.add(change.after.id);
    else if (change.kind === 'network') this.wakeIf(() => true);
    // It may be waiting for that host to give back the room of a failed migration.
    else if (change.kind === 'host' && change.before?.liveness === 'up' && change.after.liveness !== 'up')
      this.wakeIf(({ state }) => state === 'draining');
    else if (change.kind === 'host' && change.after.removed) this.wakeIf(({ state }) => state === 'draining');
  }

  plan(): Command[] {
    this.wakeThoseWithRoom();
    const plan: Command[] = [];
    for (const name of [...this.awake]) {
      if (plan.length === MAX_PLAN) break;
      this.awake.delete(name);
      plan.push(...this.step(name).slice(0, MAX_PLAN - plan.length));
    }
    return plan;
  }

  private step(name: string): Command[] {
    const [host] = this.cluster.hosts.named(name);
    const drain = host && activeDrainOf(host);
    if (!host || !drain) return [];
    const { state, due, dueDisks, waitsFor } = drainProgressOf(this.cluster, host, drain);
    const commands: Command[] =
      state === 'drained' && host.drain?.done === false
        ? [{ type: 'FinishDrain', host: host.id }]
        : [
            ...due.map(({ id }) => ({ type: 'EvacuateInstance', instance: id }) as const),
            ...dueDisks.map((id) => ({ type: 'EvacuateDisks', host: host.id, id }) as const),
          ];
    if (commands.length > 0) this.awake.add(name);
    else this.asleep.set(name, { state, waitsFor });
    return commands;
  }

  private noticeInstance(instance: Instance | undefined): void {
    if (!instance) return;
    for (const host of [...hostsOf(instance), instance.run?.cameFrom, instance.home ?? undefined])
      if (host !== undefined && this.asleep.has(host)) this.wake(host);
    const group = groupOf(this.cluster, instance);
    if (group) this.changedGroups.add(group.id);
  }

  private wakeThoseWithRoom(): void {
    const { changedGroups } = this;
    if (changedGroups.size > 0) this.wakeIf(({ waitsFor }) => [...waitsFor.groups].some((id) => changedGroups.has(id)));
    changedGroups.clear();
    if (this.asleep.size === 0) return;
    const roomIndex = roomIndexOf(this.cluster);
    if (this.roomsSeen === roomIndex.version) return;
    this.roomsSeen = roomIndex.version;
    this.wakeIf(({ waitsFor }) => [...waitsFor.wants].some((want) => roomIndex.hasRoomFor(want)));
  }

  private wakeIf(isHelped: (sleeper: BlockedDrain) => boolean): void {
    for (const [name, sleeper] of this.asleep) if (isHelped(sleeper)) this.wake(name);
  }

  private wake(name: string): void {
    this.asleep.delete(name);
    this.awake.add(name);
  }
}
