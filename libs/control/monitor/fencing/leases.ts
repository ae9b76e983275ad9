// Grants leases, and knows when the last that a host may hold has lapsed.
//
// A grant counts from before its heartbeat was sent, and is made only if Postgres, asked after that heartbeat arrived,
// still has the host up. So every grant of an epoch began before that epoch's `host.down`, whichever monitor made it.
import { type Cluster, endsRun, type Host, isOlder } from '#libs/domain';
import type { Grant, Heartbeat, Orders } from '../../protocol';

/** A host that cannot use its slot offers no `fencing`, and needs its lease from here all the more. */
export const wantsLease = ({ features = [] }: Heartbeat): boolean =>
  features.includes('fencing') || features.includes('shared-storage');

/** Allows for clocks that run at different rates, and for the kill. */
const withMargin = (leaseMs: number): number => leaseMs + Math.max(leaseMs / 4, 500);

export class Leases {
  private asking = new Map<string, Heartbeat>();
  private confirming: ReadonlyMap<string, Heartbeat> | undefined;
  /** Each is changed in place. A new one for every heartbeat would live just long enough to fill the old heap. */
  private readonly grants = new Map<string, Grant>();
  /** The agent of each host that a check of Postgres has followed. */
  private readonly confirmedBoots = new Map<string, string>();
  /** When each host showed that it had heard of the position `until`, and so of a shorter lease. */
  private readonly shortened = new Map<string, Readonly<{ until: number; at: number }>>();

  constructor(private readonly cluster: Cluster) {}

  /**
   * A host that was fenced while it was off comes back with a new agent. Until the view has been confirmed since that
   * was heard, it may be from before the fence, and its orders would start a run that has ended.
   */
  mayStartRuns(host: string, boot: string | undefined): boolean {
    return this.confirmedBoots.get(host) === boot;
  }

  ask(host: string, heartbeat: Heartbeat, now: number): void {
    this.asking.set(host, heartbeat);
    const until = this.cluster.root.formerLease?.until;
    if (until !== undefined && this.shortened.get(host)?.until !== until && this.hasSeen(heartbeat, until))
      this.shortened.set(host, { until, at: now });
  }

  /** The heartbeat that brought a host up was most likely checked before the log said so. */
  askAgain(host: Host, heartbeat: Heartbeat): void {
    if (host.liveness === 'up' && this.grants.get(host.name)?.epoch !== host.epoch && !this.asking.has(host.name))
      this.asking.set(host.name, heartbeat);
  }

  /** Says whether to ask Postgres now. One check serves all who have asked so far. */
  beginConfirming(): boolean {
    if (this.confirming || this.asking.size === 0) return false;
    this.confirming = this.asking;
    this.asking = new Map();
    return true;
  }

  /** Gives the hosts that await an answer. If `isCurrent`, the cluster shows all that was committed before the check. */
  endConfirming(isCurrent: boolean): ReadonlyMap<string, Heartbeat> {
    const { confirming = new Map<string, Heartbeat>() } = this;
    this.confirming = undefined;
    for (const [name, heartbeat] of isCurrent ? confirming : []) {
      const [host] = this.cluster.hosts.named(name);
      this.confirmedBoots.set(name, heartbeat.boot);
      if (!wantsLease(heartbeat) || host?.liveness !== 'up' || !this.isRidOfFencedRuns(host, heartbeat)) continue;
      const { boot, seq, minEpoch = 0 } = heartbeat;
      // In a lower epoch than its slot's mark it would surrender. The report that raises the epoch is on its way.
      if (host.epoch < minEpoch) continue;
      const grant = { boot, seq, epoch: host.epoch, ms: this.cluster.settings.leaseMs };
      const former = this.grants.get(name);
      if (former) Object.assign(former, grant);
      else this.grants.set(name, grant);
    }
    return confirming;
  }

  /** The latest grant goes with every set of orders, since a leased run starts only from orders that have one. */
  termsFor({ id, name, liveness, epoch, profile }: Host, boot: string | undefined): Pick<Orders, 'lease' | 'slot'> {
    const { storage, settings } = this.cluster.root;
    const grant = this.grants.get(name);
    const hasSlot = storage !== null && profile?.features.includes('shared-storage');
    return {
      lease: liveness === 'up' && grant?.epoch === epoch && grant.boot === boot ? { ...grant } : undefined,
      slot: hasSlot ? { storage, host: id, leaseMs: settings.leaseMs } : undefined,
    };
  }

  /** When no lease that began before `markedAt` can still be held. */
  lapsedAt(host: string, markedAt: number): number {
    const { settings, formerLease } = this.cluster.root;
    const current = markedAt + withMargin(settings.leaseMs);
    const registeredIn = this.cluster.hosts.named(host)[0]?.serial ?? 0;
    // Whoever gives orders to a host that was registered since then knows of the shorter lease.
    if (!formerLease || registeredIn > formerLease.until) return current;
    const shortened = this.shortened.get(host);
    const lastBegan = shortened?.until === formerLease.until ? Math.min(shortened.at, markedAt) : markedAt;
    return Math.max(current, lastBegan + withMargin(formerLease.ms));
  }

  forget(host: string): void {
    this.grants.delete(host);
    this.confirmedBoots.delete(host);
    this.shortened.delete(host);
  }

  /** Until it has heard of its fence, orders from before that could still start one of them. */
  private isRidOfFencedRuns({ name, fencedIn }: Host, heartbeat: Heartbeat): boolean {
    if (fencedIn === null) return true;
    const { instances, visitors } = this.cluster.instances.on(name);
    return (
      this.hasSeen(heartbeat, fencedIn) &&
      heartbeat.runs.every((report) => endsRun(report) || instances.has(report.run) || visitors.has(report.run))
    );
  }

  private hasSeen({ seen }: Heartbeat, position: number): boolean {
    return !!seen && !isOlder(seen, { generation: this.cluster.root.generation, position });
  }
}
