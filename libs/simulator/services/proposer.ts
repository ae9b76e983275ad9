import type { Proposer } from '#libs/control';
import type { Change, Cluster } from '#libs/domain';
import type { ProcessTimers, World } from '../world/world';
import { Follower } from './follower';

/** The scheduler or the orchestrator. */
export class SimulatedProposer extends Follower {
  private readonly proposer: Proposer;
  private proposing = false;
  private alarmAt = Infinity;

  constructor(world: World, self: ProcessTimers, create: (cluster: Cluster) => Proposer) {
    super(world, self);
    this.proposer = create(this.cluster);
    self.after(0, () => this.plan());
  }

  protected onChanges(changes: readonly Change[]): void {
    for (const change of changes) this.proposer.notice(change);
    this.plan();
  }

  private plan(): void {
    if (this.proposing) return;
    const plan = this.proposer.plan({ steadyMs: this.world.clock.now, wallMs: this.world.wallTime });
    if (plan.length === 0) return this.setAlarm();
    this.proposing = true;
    this.propose(plan, () => {
      this.proposing = false;
      this.plan();
    });
  }

  private setAlarm(): void {
    const { wakeAt = Infinity } = this.proposer;
    if (wakeAt >= this.alarmAt) return;
    this.alarmAt = wakeAt;
    this.self.after(Math.max(0, wakeAt - this.world.clock.now), () => {
      if (this.alarmAt !== wakeAt) return;
      this.alarmAt = Infinity;
      this.plan();
    });
  }
}
