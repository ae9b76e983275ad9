import type { Command } from '#libs/domain';
import { overTheWire, PROFILE, Replica, type World } from '#libs/domain/world.testing';
import {
  type ShortOrders,
  decideBatch,
  type FenceStep,
  HostMonitor,
  type Orders,
  type OutgoingHeartbeat,
  type Proposal,
  TICK_MS,
} from '..';

/** A monitor on a virtual clock, whose proposals the world's real deciders answer. No host answers a probe. */
export class MonitorHarness {
  readonly monitor: HostMonitor;
  readonly orders = new Map<string, Orders>();
  readonly shortOrders: ShortOrders[] = [];
  readonly probes: string[] = [];
  /** They are left for the test to end. */
  readonly fenceSteps: FenceStep[] = [];
  readonly proposals: Proposal[] = [];
  /** Proposals for which this is true get no answer. */
  stalls: (proposal: Proposal) => boolean = () => false;
  reachesPostgres = true;
  now = 0;
  private readonly replica: Replica;
  private seq = 0;

  constructor(
    private readonly world: World,
    canPowerOff = false,
  ) {
    this.replica = new Replica(world);
    this.monitor = new HostMonitor(this.replica.cluster, this.now, { canPowerOff });
  }

  get commands(): Command[] {
    return this.proposals.flatMap(({ commands }) => commands);
  }

  heartbeat(more: Partial<OutgoingHeartbeat> = {}) {
    const seen = { generation: 1, position: this.world.cluster.position };
    return overTheWire({ ...PROFILE, boot: 'a', seq: (this.seq += 1), seen, runs: [], ...more });
  }

  beat(host: string, more: Partial<OutgoingHeartbeat> = {}) {
    const dropped = this.monitor.hear(host, this.heartbeat(more), this.now);
    this.work();
    return dropped;
  }

  /** Lets time pass with every echo heard, and with a heartbeat from each of `beating` at every tick. */
  pass(ms: number, ...beating: string[]) {
    this.work();
    for (const end = this.now + ms; this.now < end;) {
      this.now += TICK_MS;
      for (const host of beating) this.beat(host, { seen: null });
      this.monitor.echo(this.now, this.now);
      this.work();
    }
  }

  work() {
    this.catchUp();
    for (let outputs = this.monitor.drain(); outputs.length > 0; outputs = this.monitor.drain()) {
      for (const output of outputs) {
        if (output.kind === 'orders') this.send(output.host, overTheWire(output.orders));
        else if (output.kind === 'propose') this.propose(output.proposal);
        else if (output.kind === 'confirm') this.monitor.confirmed(this.reachesPostgres);
        else if (output.kind === 'fence') this.fenceSteps.push(output.step);
        else if (output.kind === 'probe') {
          this.probes.push(output.host);
          this.monitor.probeEnded(output.host, this.now);
        }
      }
    }
  }

  private send(host: string, orders: Orders | ShortOrders) {
    if ('runs' in orders) this.orders.set(host, orders);
    else this.shortOrders.push(orders);
  }

  private propose(proposal: Proposal) {
    this.proposals.push(proposal);
    if (this.stalls(proposal)) return;
    const { cluster, context } = this.world;
    const submissions = proposal.commands.map((command) => ({ command: overTheWire(command), actor: 'host-monitor' }));
    const { events, replies } = decideBatch(cluster, submissions, { ...context, pastAnswers: new Map() });
    this.world.append(events);
    this.catchUp();
    this.monitor.settle(proposal, replies);
  }

  private catchUp() {
    for (const change of this.replica.catchUp()) this.monitor.notice(change, this.now);
  }
}
