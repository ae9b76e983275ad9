// A cluster-manager. Losing the lock does not tell it so, as a frozen process would not know: it goes on deciding, and
// only the log's own check stops it.
import assert from 'node:assert';
import { decideBatch, type PastAnswer, type Reply, type Submission } from '#libs/control';
import type { Cluster } from '#libs/domain';
import type { Listener } from '../world/listener';
import { RELEASE, type ProcessTimers, type World } from '../world/world';

type PendingMessage = Readonly<{ submissions: readonly Submission[]; answer: (replies: readonly Reply[]) => void }>;

const RETRY_MS = 200;

export class SimulatedManager implements Listener {
  private cluster: Cluster | undefined;
  private queue: PendingMessage[] = [];
  private committing = false;

  constructor(
    private readonly world: World,
    private readonly self: ProcessTimers,
  ) {
    self.every(RETRY_MS, () => this.compete());
  }

  onCommands(submissions: readonly Submission[], answer: PendingMessage['answer']): void {
    if (!this.cluster) return;
    this.queue.push({ submissions, answer });
    this.commit();
  }

  private compete(): void {
    const { log } = this.world;
    if (this.cluster || log.lockHolder || log.away.has(this.self.name)) return;
    log.lockHolder = this;
    this.cluster = log.truth.copy();
    this.onCommands([{ command: { type: 'OpenLog', release: RELEASE }, actor: this.self.name }], () => undefined);
  }

  private commit(): void {
    const { world, cluster, queue: batch } = this;
    if (this.committing || !cluster || batch.length === 0) return;
    const { log, random } = world;
    this.committing = true;
    this.queue = [];
    const { head } = cluster;
    const submissions = batch.flatMap((message) => message.submissions);
    const pastAnswers = new Map<string, PastAnswer>();
    for (const { retry } of submissions) {
      const past = retry && log.answers.get(retry.key);
      if (past) pastAnswers.set(retry.key, past);
    }
    const inputs = { now: world.wallTime, newId: random.id, pastAnswers, pastRuns: log.runs };
    const { events, replies } = decideBatch(cluster, submissions, inputs);
    world.tell({ kind: 'decided', commands: submissions.map(({ command }) => command.type) });
    for (const reply of replies) if (reply.outcome === 'crashed') assert.fail(`a decider threw: ${reply.detail}`);

    // The statement is on its way to Postgres, and gets there even if this process dies.
    const inThisLife = this.self.bind();
    world.clock.after(random.between(1, 5), () => {
      const isDoubtful = random.chance(world.doubtfulCommits);
      const went = !log.away.has(this.self.name) && !(isDoubtful && random.chance(0.5)) && log.append(head, events);
      const committed = log.events.slice(head.position, head.position + events.length);
      inThisLife(() => {
        this.committing = false;
        if (!went || isDoubtful) return this.resign(batch);
        if (events.length > 0) world.publish(this.self.name, 'onEvents', (follower) => follower.onEvents?.(committed));
        let answered = 0;
        for (const { submissions, answer } of batch) answer(replies.slice(answered, (answered += submissions.length)));
        this.commit();
      });
    });
  }

  private resign(batch: readonly PendingMessage[]): void {
    const { log } = this.world;
    if (log.lockHolder === this) log.lockHolder = undefined;
    this.cluster = undefined;
    for (const { submissions, answer } of [...batch, ...this.queue.splice(0)]) {
      answer(submissions.map(() => ({ outcome: 'unknown', detail: 'the commit failed' })));
    }
  }
}
