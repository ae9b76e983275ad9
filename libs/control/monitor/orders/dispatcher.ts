// The monitor's outgoing half: whose orders a change alters, and whether a host needs them whole or only to hear that
// they stand.
import { type Change, type Cluster, endOf, hostNamed, hostsOf, type Root } from '#libs/domain';
import type { Orders, ShortOrders } from '../../protocol';
import type { Leases } from '../fencing/leases';
import type { AgentSession } from '../heartbeats/agent-session';
import type { RollCall } from '../recovery/roll-call';
import { fetchersFrom, hostsAffectedBy, hostsOfJob } from './affected-hosts';
import { hostsOnNetwork } from './network-orders';
import { OrderQueue } from './order-queue';
import { ordersFor, shortOrdersFor } from './orders';
import { hostsToReorder } from './unit-orders';

/** The parts of an instance that its hosts' orders follow from. */
const ORDERED = ['run', 'spec', 'migration', 'remnants', 'job'] as const;

const altersAllOrders = (before: Root | undefined, { settings, storage, recovering }: Root): boolean =>
  before?.settings.heartbeatMs !== settings.heartbeatMs ||
  before.settings.leaseMs !== settings.leaseMs ||
  before.storage !== storage ||
  (before.recovering && !recovering);

export class Dispatcher {
  readonly queue = new OrderQueue();

  constructor(
    private readonly cluster: Cluster,
    private readonly sessions: ReadonlyMap<string, AgentSession>,
    private readonly leases: Leases,
    private readonly rollCall: RollCall,
  ) {}

  notice(change: Change, now: number): void {
    const { cluster, sessions, queue } = this;
    if (change.kind === 'job') for (const host of hostsOfJob(change)) queue.change(host);
    if (change.kind === 'pool' || (change.kind === 'cluster' && altersAllOrders(change.before, change.after)))
      for (const host of sessions.keys()) queue.change(host);
    if (change.kind === 'host') this.noticeHost(change);
    if (change.kind === 'instance') this.noticeInstance(change, now);
    const reordered = change.kind === 'network' ? hostsOnNetwork(cluster, change) : hostsToReorder(cluster, change);
    for (const host of reordered) queue.change(host);
    for (const host of reordered.concat(hostsAffectedBy(cluster, change)))
      sessions.get(host)?.markChanged(endOf(cluster));
  }

  /** Orders name the agent that they are for, so a host gets none until this monitor has heard it. */
  ordersFor(name: string): Orders | ShortOrders | undefined {
    const { cluster, leases, rollCall } = this;
    const host = hostNamed(cluster, name);
    const session = this.sessions.get(name);
    const boot = session?.sequence.boot;
    if (!host || !session || boot === undefined) return undefined;
    const { lease, slot } = leases.termsFor(host, boot);
    if (session.inSync) return shortOrdersFor(cluster, boot, lease);
    const terms = { boot, heard: session.wholeSeq, lease, slot };
    if (rollCall.concerns(host)) {
      const orders = rollCall.ordersFor(host);
      return orders && Object.assign(orders, terms);
    }
    const mayStart = leases.mayStartRuns(name, boot);
    const orders = ordersFor(cluster, host, session.strays, mayStart, session.knownUpTo(cluster.root.generation));
    return !mayStart || session.lacks(orders) ? Object.assign(orders, terms) : shortOrdersFor(cluster, boot, lease);
  }

  private noticeHost(change: Change<'host'>): void {
    const { before, after } = change;
    for (const host of fetchersFrom(this.cluster, change)) this.queue.change(host);
    if (before && !after.removed && before.purge !== after.purge) this.queue.change(after.name);
  }

  private noticeInstance({ before, after }: Change<'instance'>, now: number): void {
    const changed = ORDERED.filter((part) => before?.[part] !== after[part]);
    if (changed.length === 0) return;
    if (changed.length === 1 && before?.state === 'pending' && after.run)
      return this.queue.giveNew(after.run.host, now);
    for (const host of [...(before ? hostsOf(before) : []), ...hostsOf(after)]) this.queue.change(host);
  }
}
