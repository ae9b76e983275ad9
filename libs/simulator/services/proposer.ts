import type { Proposer } from '#libs/control';
import type { Change, Cluster } from '#libs/domain';
import type { Self, World } from '../world/world';
import { Follower } from './follower';

/** The scheduler or the orchestrator. */
export class SimulatedProposer extends Follower {
  private readonly proposer: Proposer;
  private proposing = false;

  constructor(world: World, self: Self, create: (cluster: Cluster) => Proposer) {
    super(world, self);
    this.proposer = create(this.cluster);
    self.after(0, () => this.plan());
  }

  protected onChanges(changes: readonly Change[]): void {
    for (const change of changes) this.proposer.notice(change);
    this.plan();
  }

  private plan(): void {
    const plan = this.proposing ? [] : this.proposer.plan();
    if (plan.length === 0) return;
    this.proposing = true;
    this.propose(plan, () => {
      this.proposing = false;
      this.plan();
    });
  }
}
