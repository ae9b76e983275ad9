// Group commit. While one batch is being committed the next gathers, so batches grow with the load and nobody waits on
// a timer. Its cluster runs ahead of the log and is seen by nobody; after any failure it is worthless, and so the
// committer ends.
//
// When a whole batch is waiting, there is nothing to gain by gathering more. It is then decided while Postgres writes the
// one before, and follows that on the same connection. It names that one's last event, so it cannot commit alone.
import { type LogChannel, logPayloadsOf } from '#libs/bus';
import { type BatchInputs, decideInSteps, type Reply, type Submission } from '#libs/control';
import { type ClockMark, type Cluster, type ClusterEvent, LONGEST_SILENCE_MS } from '#libs/domain';
import { encodeEvent, EventReader, type LogWriter, WRITER_IDLE_LIMIT_MS } from '#libs/event-log';
import { type Logger, mapYielding, messageOf, coalesce, uptimeMs } from '#libs/runtime';
import { Backlog, type PendingMessage } from './backlog';
import { newId } from './ids';
import { LogClock } from './log-clock';
import type { ManagerMetrics } from './metrics';

const BUSY: Reply = { outcome: 'unknown', detail: 'the cluster-manager is too far behind', busy: true };

export const LATE: Reply = { outcome: 'unknown', detail: 'the cluster-manager came to it too late', late: true };

export const ACTOR = 'cluster-manager';

/** A batch that was decided just in time is still worth its commit, since a refused one ends the term. */
const LEAST_COMMIT_MS = 2000;

/** Longer than a usual batch takes, since all changes wait while it rests. */
const TURN_MS = 50;

/** How long any sender of a batch still waits. */
const timeLeftOf = (batch: readonly PendingMessage[], nowMs: number): number =>
  batch.reduce(
    (most, { submissions, untilMs = Infinity }) => (submissions.length > 0 ? Math.max(most, untilMs - nowMs) : most),
    LEAST_COMMIT_MS,
  );

const giveUp = ({ submissions, answer }: PendingMessage, detail: string): void =>
  answer(submissions.map(() => ({ outcome: 'unknown', detail })));

export class Committer {
  readonly ended: Promise<void>;
  readonly clock: LogClock;
  private end: () => void = () => undefined;
  private readonly queue = new Backlog();
  private readonly reader = new EventReader(this.writer);
  private readonly keepAlive: NodeJS.Timeout;
  private underWay = 0;
  /** A batch has been taken and not yet sent. The next must not look for receipts before that. */
  private deciding = false;
  private resigned = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly writer: LogWriter,
    private readonly channel: LogChannel,
    private readonly logger: Logger,
    private readonly metrics: ManagerMetrics,
    heard?: ClockMark,
  ) {
    this.clock = new LogClock(cluster, heard);
    this.ended = new Promise((resolve) => (this.end = resolve));
    this.keepAlive = setInterval(() => void this.submit(this.noteOfSilence()), WRITER_IDLE_LIMIT_MS / 5);
    void writer.lost.then((error) => this.fail(error));
  }

  /** What is not decided by the uptime `untilMs` never is. */
  submit(submissions: readonly Submission[], untilMs?: number): Promise<readonly Reply[]> {
    return new Promise((answer) => {
      const message = { submissions, untilMs, answer };
      if (this.resigned) return giveUp(message, 'the cluster-manager is standing down');
      if (!this.queue.add(message)) return answer(submissions.map(() => BUSY));
      this.commitSoon();
    });
  }

  /** In messages. */
  get waiting(): number {
    return this.queue.length;
  }

  /** The batches that are under way are still answered. */
  resign(): void {
    this.resigned = true;
    clearInterval(this.keepAlive);
    for (const message of this.queue.take(Infinity)) giveUp(message, 'the cluster-manager is standing down');
    if (this.underWay === 0) this.end();
  }

  private noteOfSilence(): Submission[] {
    const { mark } = this.clock.read();
    const isDue = this.cluster.position > 0 && mark.at - this.cluster.head.at > LONGEST_SILENCE_MS;
    return isDue ? [{ command: { type: 'SetClock', clock: mark }, actor: ACTOR }] : [];
  }

  private fail(error: unknown): void {
    if (!this.resigned) this.logger.warn({ cause: messageOf(error) }, 'standing down');
    this.resign();
  }

  private get mayBegin(): boolean {
    return this.underWay === 0 ? this.queue.length > 0 : this.underWay === 1 && !this.deciding && this.queue.fillsBatch;
  }

  private readonly commitSoon = coalesce(() => {
    if (!this.mayBegin) return;
    this.underWay++;
    const batch = this.queue.take();
    void this.commit(batch)
      .catch((error: unknown) => {
        for (const message of batch) giveUp(message, 'the commit to Postgres failed');
        this.fail(error);
      })
      .finally(() => {
        if (--this.underWay === 0 && this.resigned) this.end();
        else this.commitSoon();
      });
  });

  private async commit(taken: readonly PendingMessage[]): Promise<void> {
    this.deciding = true;
    const lookedUp = await this.lookUp(taken.flatMap((message) => message.submissions));
    const nowMs = uptimeMs();
    const isAwaited = ({ untilMs = Infinity }: PendingMessage): boolean => nowMs <= untilMs;
    for (const message of taken) if (!isAwaited(message)) message.answer(message.submissions.map(() => LATE));
    const batch = taken.filter(isAwaited);

    const { head } = this.cluster;
    const submissions = batch.flatMap((message) => message.submissions);
    const inputs = { now: this.clock.read().mark.at, newId, ...lookedUp };
    const [events, replies]: [ClusterEvent[], Reply[]] = [[], []];
    // Nobody else sees this cluster, so the other services of the process can work in the middle of a large command.
    const encoded = await mapYielding(
      decideInSteps(this.cluster, submissions, inputs, replies),
      (event) => {
        events.push(event);
        return encodeEvent(event);
      },
      TURN_MS,
    );
    const began = performance.now();
    const appended = this.writer.append(head, encoded, timeLeftOf(batch, nowMs));
    this.deciding = false;
    this.commitSoon();
    const payloads = logPayloadsOf(encoded);
    await appended;
    this.metrics.committed(events.length, performance.now() - began);

    this.channel.publish(events, payloads);
    let answered = 0;
    for (const { submissions, answer } of batch) answer(replies.slice(answered, (answered += submissions.length)));
    for (const reply of replies)
      if (reply.outcome === 'crashed') this.logger.error({ stack: reply.detail }, 'a decider threw');
  }

  private async lookUp(submissions: readonly Submission[]): Promise<Pick<BatchInputs, 'pastAnswers' | 'pastRuns'>> {
    const keys = submissions.flatMap(({ retry }) => retry?.key ?? []);
    const adopted = submissions.flatMap(({ command }) => (command.type === 'AdoptRun' ? command.instance : []));
    const receipts = keys.length > 0 ? await this.reader.receipts(keys, this.clock.read().mark.at) : [];
    const pastAnswers = new Map(receipts.map((receipt) => [receipt.key, receipt]));
    return { pastAnswers, pastRuns: await this.reader.pastRuns(adopted) };
  }
}
