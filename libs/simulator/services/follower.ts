import type { Reply } from '#libs/control';
import { type Change, type Cluster, type ClusterEvent, type Command } from '#libs/domain';
import type { Listener } from '../world/listener';
import type { ProcessTimers, World } from '../world/world';

const QUIET_MS = 500;
const SLOWEST_READ_MS = 5000;
const POLL_MS = 20;
const FOLLOW_TIMEOUT_MS = 5000;
const RETRY_PAUSE_MS = 250;

/** A process with a replica: it folds what is published, and reads the log after a gap and on a timer. */
export abstract class Follower implements Listener {
  readonly cluster: Cluster;

  constructor(
    protected readonly world: World,
    protected readonly self: ProcessTimers,
  ) {
    this.cluster = world.log.truth.copy();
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
        else self.after(positions.length < replies.length ? RETRY_PAUSE_MS : 0, () => done(replies));
      };
      follow();
    });
  }

  /** Asks Postgres for the rest of the log. The answer is as old as it may be: that of the moment of asking. */
  protected confirm(done: (isCurrent: boolean) => void): void {
    const { self } = this;
    const { log, random } = this.world;
    const end = log.away.has(self.name) ? undefined : log.events.length;
    self.after(log.slow.has(self.name) ? random.duration(10, SLOWEST_READ_MS) : random.between(1, 25), () => {
      if (end !== undefined) this.readUpTo(end);
      done(end !== undefined);
    });
  }

  private catchUp(): void {
    const { log } = this.world;
    if (!log.away.has(this.self.name) && !log.slow.has(this.self.name)) this.readUpTo(log.events.length);
  }

  private readUpTo(end: number): void {
    if (end > this.cluster.position) this.fold(this.world.log.events.slice(this.cluster.position, end));
  }

  private fold(events: readonly ClusterEvent[]): void {
    const changes = events.map((event) => this.cluster.apply(event)).filter((change) => change !== undefined);
    this.world.tell({ kind: 'folded', replica: this.cluster, changes });
    this.onChanges(changes);
  }
}
