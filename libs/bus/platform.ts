import { setTimeout as sleep } from 'node:timers/promises';
import { Logger as NestLogger } from '@nestjs/common';
import type { Reply } from '#libs/control';
import type { Command } from '#libs/domain';
import { Database, Replica } from '#libs/event-log';
import { Metrics, watchProcess } from '#libs/metrics';
import { type Logger, pause } from '#libs/runtime';
import { Bus } from './bus';
import { LogChannel } from './log-channel';
import type { NatsAccess } from './wire';
import { nestLogger } from './nest';

export type Service = Readonly<{ stop(): Promise<void> }>;

const FOLLOW_TIMEOUT_MS = 5000;
const PROBE_TIMEOUT_MS = 2000;
const RECENT_MS = 1500;
const RETRY_PAUSE_MS = 250;
const BURST_CHECK_MS = 50;
const MOST_YIELDED_MS = 2500;

/** What the services of one process share. */
export class Platform {
  readonly metrics = new Metrics();
  private readonly unwatch = watchProcess(this.metrics);
  private probe: Promise<string | undefined> | undefined;
  private checkedAt = -Infinity;
  private hasFault = false;

  private constructor(
    readonly database: Database,
    readonly replica: Replica,
    readonly bus: Bus,
    readonly nats: NatsAccess,
    readonly logger: Logger,
    readonly log: LogChannel,
  ) {
    this.metrics.gauge('drover_replica_position', 'The newest event seen here', () => replica.cluster.position);
    this.metrics.gauge('drover_nats_connected', '1 while this process reaches NATS', () => bus.isConnected);
  }

  static async open(databaseUrl: string, nats: NatsAccess, logger: Logger): Promise<Platform> {
    NestLogger.overrideLogger(nestLogger(logger));
    const [database, bus] = await Promise.all([Database.open(databaseUrl, logger), Bus.connect(nats, logger)]);
    const replica = await Replica.load(database, logger);
    const log = await LogChannel.open(replica, bus, nats, logger);
    return new Platform(database, replica, bus, nats, logger, log);
  }

  /** The time that an event would get. */
  now(): number {
    return Math.max(this.bus.clock.now(), this.replica.cluster.head.at);
  }

  /** Waits until a manager has begun the log, and says whether it has. */
  async begun(stopped: AbortSignal): Promise<boolean> {
    while (!stopped.aborted) if (await this.replica.reach(1, RETRY_PAUSE_MS)) return true;
    return false;
  }

  /**
   * For work that follows the log and can wait. It lets a burst of commands have the processor, for a limited time,
   * and then has less to do for them, since an entity's changes are written once.
   */
  async yieldToBurst(stopped: AbortSignal): Promise<void> {
    const end = performance.now() + MOST_YIELDED_MS;
    while (this.replica.feed.isInBurst && performance.now() < end && !stopped.aborted)
      await pause(BURST_CHECK_MS, stopped);
  }

  /** Resolves once the replica shows what became of the commands, so that a follower does not propose them again. */
  async propose(actor: string, commands: readonly Command[], stopped: AbortSignal): Promise<Reply[]> {
    const lane = actor === 'host-monitor' ? 'monitor' : 'services';
    const replies = await Promise.all(commands.map((command) => this.bus.submit({ command, actor, lane })));
    const positions = replies.flatMap((reply) => ('position' in reply ? reply.position : []));
    await this.replica.reach(Math.max(0, ...positions), FOLLOW_TIMEOUT_MS);
    // Every host may have a proposal here, which would be too many listeners for one signal.
    if (positions.length < replies.length && !stopped.aborted) await sleep(RETRY_PAUSE_MS);
    return replies;
  }

  /** Proposes commands that are safe to repeat, until their outcome is known. */
  async proposeUntilDecided(actor: string, commands: readonly Command[], stopped: AbortSignal): Promise<void> {
    for (let isKnown = false; !isKnown && !stopped.aborted;)
      isKnown = (await this.propose(actor, commands, stopped)).every(({ outcome }) => outcome !== 'unknown');
  }

  /** Why no change can be made, if that is so. All who ask at once share one check. */
  findFault(): Promise<string | undefined> {
    return (this.probe ??= this.tryChange()
      .then((fault) => {
        [this.checkedAt, this.hasFault] = [performance.now(), fault !== undefined];
        return fault;
      })
      .finally(() => (this.probe = undefined)));
  }

  /**
   * The same, but a change or a check that has just gone through is answer enough. A check queues behind the changes,
   * and a read should not.
   */
  async findRecentFault(): Promise<string | undefined> {
    const checked = this.findFault();
    const quietMs = Math.min(performance.now() - this.checkedAt, this.now() - this.replica.cluster.head.at);
    return quietMs < RECENT_MS && !this.hasFault && this.bus.isConnected ? undefined : checked;
  }

  /** A command that changes nothing still goes through NATS, the manager and Postgres. */
  private async tryChange(): Promise<string | undefined> {
    const [reply] = await this.bus.deliver(
      [{ command: { type: 'Configure', settings: {} }, actor: 'probe', lane: 'services' }],
      PROBE_TIMEOUT_MS,
    );
    if (!reply || !('position' in reply)) return reply?.detail ?? 'the cluster-manager did not answer';
    return (await this.replica.reach(reply.position, PROBE_TIMEOUT_MS)) ? undefined : 'this process is behind the log';
  }

  async stop(): Promise<void> {
    this.unwatch();
    this.replica.close();
    await Promise.all([this.log.close(), this.bus.close(), this.database.close()]);
  }
}
