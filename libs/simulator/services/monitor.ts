import { HostMonitor, type MonitorOutput, TICK_MS } from '#libs/control';
import type { Change } from '#libs/domain';
import { STORAGE_ID } from '../world/storage';
import type { ProcessTimers, World } from '../world/world';
import { Fencer, type PowerSwitch } from './fencer';
import { Follower } from './follower';

const PROBE_TIMEOUT_MS = 1000;
const CONFIRM_TIMEOUT_MS = 1000;

export class SimulatedMonitor extends Follower {
  private readonly monitor: HostMonitor;
  private readonly fencer: Fencer;

  constructor(world: World, self: ProcessTimers, powerSwitch: PowerSwitch | undefined) {
    super(world, self);
    const { clock, network } = world;
    const inThisLife = self.bind();
    this.monitor = new HostMonitor(this.cluster, clock.now, { canPowerOff: powerSwitch !== undefined });
    this.fencer = new Fencer(world, self, { cluster: this.cluster, confirm: this.confirm.bind(this), powerSwitch });
    this.claimStorage();
    self.every(TICK_MS, () => {
      const sentAt = clock.now;
      network.send(self.name, self.name, () =>
        inThisLife(() => this.tell((monitor) => monitor.echo(sentAt, clock.now))),
      );
    });
  }

  onHeartbeat(host: string, heartbeat: unknown, answersProbe = false): void {
    const received: unknown = JSON.parse(JSON.stringify(heartbeat));
    this.tell((monitor) => monitor.hear(host, received, this.world.clock.now, answersProbe));
  }

  onReconnect(): void {
    this.monitor.connectionInterrupted();
  }

  protected onChanges(changes: readonly Change[]): void {
    this.tell((monitor) => changes.forEach((change) => monitor.notice(change, this.world.clock.now)));
  }

  private tell(input: (monitor: HostMonitor) => unknown): void {
    input(this.monitor);
    for (const output of this.monitor.drain()) this.carryOut(output);
  }

  private carryOut(output: MonitorOutput): void {
    switch (output.kind) {
      case 'orders':
        return this.world.publish(this.self.name, 'onOrders', (agent) => agent.onOrders?.(output.orders), output.host);
      case 'confirm':
        return this.confirmInTime();
      case 'open-slot':
        return this.fencer.openSlot(output.host);
      case 'fence':
        return this.fencer.carryOut(output.step, (outcome) =>
          this.monitor.fenceStepEnded(output.step, outcome, this.world.clock.now),
        );
      case 'probe':
        return this.probe(output.host);
      case 'propose':
        return this.propose(output.proposal.commands, (replies) =>
          this.tell((monitor) => monitor.settle(output.proposal, replies)),
        );
    }
  }

  private claimStorage(): void {
    if (this.cluster.root.storage === null)
      this.propose([{ type: 'ClaimStorage', id: STORAGE_ID }], () => this.claimStorage());
  }

  private confirmInTime(): void {
    let waiting = true;
    const finish = (isCurrent: boolean): void => {
      if (!waiting) return;
      waiting = false;
      this.tell((monitor) => monitor.confirmed(isCurrent));
    };
    this.confirm(finish);
    if (this.world.log.slow.has(this.self.name)) this.self.after(CONFIRM_TIMEOUT_MS, () => finish(false));
  }

  private probe(host: string): void {
    const { world, self } = this;
    const inThisLife = self.bind();
    let waiting = true;
    const answer = (heartbeat: unknown): void =>
      world.network.send(host, self.name, () =>
        inThisLife(() => {
          if (waiting) this.onHeartbeat(host, heartbeat, true);
        }),
      );
    world.publish(self.name, 'onProbe', (agent) => agent.onProbe?.(answer), host);
    self.after(PROBE_TIMEOUT_MS, () => {
      waiting = false;
      this.tell((monitor) => monitor.probeEnded(host, world.clock.now));
    });
  }
}
