// Copies the log to the stream. It keeps no checkpoint: each round begins by asking the stream where it stands, so one that
// was deleted, purged or set back is mended in the same way as any other start.
import {
  type EventStream,
  type Plan,
  planFor,
  type Platform,
  refillPoint,
  type StreamContents,
  type Streamed,
} from '#libs/bus';
import { eventView } from '#libs/contract/events';
import { endOf, isOlder, isSame } from '#libs/domain';
import { EventReader } from '#libs/event-log';
import { logFailure, type Logger, pause } from '#libs/runtime';
import { messageFor } from './message';

export const ROUND_MS = 1000;
/** A wait for events cannot be cut short, so it may delay a stop by this long. */
const WAIT_MS = 200;
const BATCH = 2000;
/** Events that come in this long share a batch, once more than a few have come together. */
const GATHER_MS = 20;
const FEW = 4;
const RECONFIGURE_PAUSE_MS = 60_000;

export class Relay {
  private lastBatch = 0;
  /** The last batch was a large one, and more was waiting when it had gone. */
  private isBehind = false;
  private tried = { maxBytes: 0, at: -Infinity };
  /** The last event that is known to be the same in the stream and in the log. */
  private checked: Streamed | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly stream: EventStream,
    private readonly logger: Logger,
  ) {}

  /** Sends events as they come, for about `ROUND_MS`. Gives the position that the stream has reached. */
  async round(stopped: AbortSignal): Promise<number> {
    const { replica } = this.platform;
    const contents = await this.prepare();
    const plan = await this.plan(contents, stopped);
    if (plan.fault !== undefined) {
      this.logger.warn({ cause: plan.fault }, 'refilling the stream');
      await this.stream.purge();
    }
    const maxBytes = Math.min(this.stream.maxBodyBytes, contents.maxBytes > 0 ? contents.maxBytes / 2 : Infinity);
    const end = performance.now() + ROUND_MS;
    let { sequence } = contents;
    let { after } = plan;
    do {
      if (!(await replica.reach(after + 1, WAIT_MS))) continue;
      if (!this.isBehind) await this.gather(stopped);
      const events = await replica.feed.read(after, BATCH);
      for (let from = 0; from < events.length; from += BATCH) {
        const { root } = replica.cluster;
        const messages = events.slice(from, from + BATCH).map((event) => messageFor(root, event, maxBytes));
        await this.stream.append(sequence, messages);
        sequence += messages.length;
      }
      after += events.length;
      this.lastBatch = events.length;
      this.isBehind = events.length > BATCH / 2 && after < replica.cluster.position;
    } while (performance.now() < end && !stopped.aborted);
    return after;
  }

  private async gather(stopped: AbortSignal): Promise<void> {
    if (this.lastBatch > FEW) await pause(GATHER_MS, stopped);
    await this.platform.yieldToBurst(stopped);
  }

  private async prepare(): Promise<StreamContents> {
    const maxBytes = this.platform.replica.cluster.settings.streamMiB * 2 ** 20;
    const contents = await this.stream.inspect();
    const mayRetry = maxBytes !== this.tried.maxBytes || performance.now() > this.tried.at + RECONFIGURE_PAUSE_MS;
    if (contents && !mayRetry) return contents;
    if (contents) await this.reconfigure(contents, maxBytes);
    else await this.stream.create(maxBytes);
    const prepared = await this.stream.inspect();
    if (!prepared) throw new Error('the stream was deleted');
    return prepared;
  }

  /** NATS may lack the disk or the servers, and events then flow as before. */
  private async reconfigure(contents: StreamContents, maxBytes: number): Promise<void> {
    this.tried = { maxBytes, at: performance.now() };
    const { stream, logger } = this;
    if (contents.maxBytes !== maxBytes)
      await stream.resize(maxBytes).catch(logFailure(logger, 'cannot resize the stream'));
    await stream.replicate().catch(logFailure(logger, 'cannot give the stream three copies'));
  }

  private async plan(contents: StreamContents, stopped: AbortSignal): Promise<Plan> {
    const { cluster } = this.platform.replica;
    const { last, maxBytes } = contents;
    if (last?.cluster === cluster.root.id) await this.reachStream(last, stopped);
    const plan = planFor(contents, cluster.root, cluster.position);
    if (plan.fault !== undefined || plan.after !== last?.position || (await this.isInLog(last))) return plan;
    return { after: refillPoint(cluster.position, maxBytes), fault: 'its last event is not the one in the log' };
  }

  /** A stream that is ahead of Postgres is proof that the log has lost events. */
  private async reachStream({ generation, position }: Streamed, stopped: AbortSignal): Promise<void> {
    const { replica } = this.platform;
    const seen = { generation, position };
    const isAhead = (): boolean => isOlder(endOf(replica.cluster), seen);
    if (isAhead()) await replica.catchUp();
    if (!isAhead()) return;
    await this.platform.propose('accounting-sink', [{ type: 'BeginGeneration', seen }], stopped);
    if (isAhead()) throw new Error('the stream is ahead of the log, and no new generation has begun');
  }

  private async isInLog(last: Streamed): Promise<boolean> {
    if (isSame(last, this.checked)) return true;
    const { position, type, subject, time } = last;
    const [event] = await new EventReader(this.platform.database).read({ after: position - 1, limit: 1 });
    const logged = event && eventView(this.platform.replica.cluster.root, event);
    if (logged?.type !== type || logged.subject !== subject || logged.time !== time) return false;
    this.checked = last;
    return true;
  }
}
