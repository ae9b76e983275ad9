import type { Reply } from '#libs/control';
import type { Counter, Histogram, Metrics } from '#libs/metrics';

const OUTCOMES: readonly Reply['outcome'][] = ['done', 'refused', 'crashed', 'unknown'];
const BATCH_BUCKETS = [1, 4, 16, 64, 256, 1024, 4096];

/** They last through all of a manager's terms. */
export class ManagerMetrics {
  private leader: Readonly<{ waiting: number }> | undefined;
  private readonly terms: Counter;
  private readonly commands: Counter;
  private readonly refusals: Counter;
  private readonly commitSeconds: Histogram;
  private readonly batchEvents: Histogram;

  constructor(metrics: Metrics) {
    metrics.gauge('drover_manager_leading', '1 while this manager leads', () => this.leader !== undefined);
    metrics.gauge('drover_manager_queue', 'Messages that wait for a commit', () => this.leader?.waiting ?? 0);
    this.terms = metrics.counter('drover_manager_terms_total', 'Times that it has begun to lead');
    const outcomes = OUTCOMES.map((outcome) => [outcome]);
    this.commands = metrics.counter('drover_manager_commands_total', 'Commands answered', ['outcome'], outcomes);
    this.refusals = metrics.counter('drover_manager_refusals_total', 'Commands refused', ['code']);
    this.commitSeconds = metrics.histogram('drover_manager_commit_seconds', 'How long Postgres took over a commit');
    this.batchEvents = metrics.histogram('drover_manager_batch_events', 'Events in a commit', BATCH_BUCKETS);
  }

  leading(committer: Readonly<{ waiting: number }>, term: AbortSignal): void {
    this.terms.inc();
    this.leader = committer;
    term.addEventListener('abort', () => (this.leader = undefined));
  }

  /** A batch with no events writes nothing, and is no commit. */
  committed(events: number, tookMs: number): void {
    if (events === 0) return;
    this.batchEvents.observe(events);
    this.commitSeconds.observe(tookMs / 1000);
  }

  answered(replies: readonly Reply[]): void {
    for (const reply of replies) {
      this.commands.inc({ outcome: reply.outcome });
      if (reply.outcome === 'refused') this.refusals.inc({ code: reply.refusal.code });
    }
  }
}
