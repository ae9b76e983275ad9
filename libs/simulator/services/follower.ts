import type { Reply } from '#libs/control';
import { type Change, Cluster, type ClusterEvent, type Command } from '#libs/domain';
import type { Listener, Self, World } from '../world/world';

const QUIET_MS = 500;
const POLL_MS = 20;
const FOLLOW_TIMEOUT_MS = 5000;
const SETBACK_PAUSE_MS = 250;

/** A process with a replica: it folds what is published, and reads the log after a gap and on a timer. */
export abstract class Follower implements Listener {
  readonly cluster = new Cluster();

  constructor(
    protected readonly world: World,
    protected readonly self: Self,
  ) {
    for (const event of world.log.events) this.cluster.apply(event);
    self.every(QUIET_MS, () => this.catchUp());
  }

  onEvents(events: readonly ClusterEvent[]): void {
    const fresh = events.filter(({ position }) => position > this.cluster.position);
    if (fresh[0]?.position === this.cluster.position + 1) this.fold(fresh);
    else if (fresh.length > 0) this.catchUp();
  }

  protected abstract onChanges(changes: readonly Change[]): void;

  /** Calls `done` once the replica shows what became of the commands, or that cannot be known. */
  protected propose(commands: readonly Command[], done: (replies: readonly Reply[]) => void): void {
    const { self, world } = this;
    const submissions = commands.map((command) => ({ command, actor: self.name }));
    world.submit(self, submissions, (replies) => {
      const positions = replies.flatMap((reply) => ('position' in reply ? reply.position : []));
      const giveUpAt = world.clock.now + FOLLOW_TIMEOUT_MS;
      const follow = (): void => {
        if (this.cluster.position < Math.max(...positions) && world.clock.now < giveUpAt) self.after(POLL_MS, follow);
        else self.after(positions.length < replies.length ? SETBACK_PAUSE_MS : 0, () => done(replies));
      };
      follow();
    });
  }

  private catchUp(): void {
    const { log } = this.world;
    if (log.reachable && log.events.length > this.cluster.position) this.fold(log.events.slice(this.cluster.position));
  }

  private fold(events: readonly ClusterEvent[]): void {
    this.onChanges(events.flatMap((event) => this.cluster.apply(event) ?? []));
  }
}
