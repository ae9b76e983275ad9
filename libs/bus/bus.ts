import { setTimeout as sleep } from 'node:timers/promises';
import { type ClientProxy, ClientProxyFactory, Transport } from '@nestjs/microservices';
import { ErrorCode, type NatsConnection } from 'nats';
import { delay, firstValueFrom, from, merge, Subject, takeUntil } from 'rxjs';
import {
  type Call,
  callSubject,
  type ClockReading,
  type Delivery,
  type DeliveryAnswer,
  type Orders,
  ordersSubject,
  type Reply,
  type ShortOrders,
  type Submission,
} from '#libs/control';
import { codeOf, connectWithRetry, type Logger, messageOf } from '#libs/runtime';
import { ManagerClock } from './manager-clock';
import { Outbox } from './outbox';
import { Requests } from './requests';
import { SUBJECTS } from './subjects';
import { decodeJson, encodeJson, repairServerList, type NatsAccess, natsOptions } from './wire';

/** Leaves time to tell an HTTP caller within ten seconds. */
const COMMAND_TIMEOUT_MS = 8000;
const RESEND_PAUSE_MS = 100;
const CLOCK_PERIOD_MS = 2000;
const CLOCK_TIMEOUT_MS = 4000;
/** News of a new manager may come after a message has gone to that very one. */
const NEW_LEADER_GRACE_MS = 1000;
const NO_RESPONDERS: string = ErrorCode.NoResponders;

/** All that a process sends over NATS. */
export class Bus {
  readonly clock = new ManagerClock();
  private readonly clockTimer = setInterval(() => void this.askClock(), CLOCK_PERIOD_MS).unref();
  private readonly outboxes = { monitor: this.newOutbox(), services: this.newOutbox(), api: this.newOutbox() };
  private state: 'connected' | 'away' | 'closed' = 'connected';
  /** With the connection goes every answer that was on its way. */
  private readonly disconnections = new Subject<void>();
  /** Ends each call that is on its way. There may be one for every host, and a Subject is slow with so many observers. */
  private readonly calls = new Set<() => void>();
  private readonly newLeaders = new Subject<void>();

  private constructor(
    private readonly client: ClientProxy,
    private readonly logger: Logger,
  ) {
    client.status.subscribe((status) => {
      const state = status === 'connected' ? 'connected' : 'away';
      if (state === this.state || this.state === 'closed') return;
      this.state = state;
      this.disconnections.next();
      for (const giveUp of this.calls) giveUp();
      if (state === 'connected') logger.info('NATS is back');
      else logger.warn('lost the connection to NATS');
    });
  }

  static async connect(access: NatsAccess, logger: Logger): Promise<Bus> {
    const client = ClientProxyFactory.create({ transport: Transport.NATS, options: natsOptions(access, 'bus') });
    await connectWithRetry('NATS', logger, () => client.connect());
    repairServerList(client.unwrap<NatsConnection>());
    const bus = new Bus(client, logger);
    void bus.askClock();
    return bus;
  }

  get requests(): Requests {
    return new Requests(this.connection);
  }

  get isConnected(): boolean {
    return this.state === 'connected';
  }

  async close(): Promise<void> {
    this.state = 'closed';
    clearInterval(this.clockTimer);
    await this.client.close();
  }

  /** What was sent to the manager before will have no answer. */
  leaderChanged(): void {
    this.newLeaders.next();
  }

  /** It never rejects. */
  submit(submission: Submission): Promise<Reply> {
    return this.outboxes[submission.lane ?? 'api'].submit(submission);
  }

  /**
   * Sends one message, and gives a reply for each submission. It sends again only what is known not to be decided, so
   * a change of manager goes unnoticed and doubles nothing. The manager drops what it comes to after `timeoutMs`.
   */
  async deliver(submissions: readonly Submission[], timeoutMs: number): Promise<readonly Reply[]> {
    const deadline = performance.now() + timeoutMs;
    const unknown = (detail: string): Reply[] => submissions.map(() => ({ outcome: 'unknown', detail }));
    for (let left = timeoutMs; left > 0 && this.state !== 'closed'; left = deadline - performance.now()) {
      try {
        if (this.state === 'connected') {
          const { replies } = await this.request({ submissions, until: this.clock.uptimeIn(left) }, left);
          if (replies.some((reply) => 'late' in reply)) continue;
          return replies;
        }
      } catch (error) {
        if (codeOf(error) !== NO_RESPONDERS) return unknown('the cluster-manager did not answer');
      }
      await sleep(RESEND_PAUSE_MS);
    }
    return unknown(this.state === 'connected' ? 'no cluster-manager is active, or it has no Postgres' : 'NATS is away');
  }

  /** Gives `undefined` if no manager answers. */
  async askClock(): Promise<ClockReading | undefined> {
    if (this.state !== 'connected') return undefined;
    return (await this.request({ submissions: [], until: null }, CLOCK_TIMEOUT_MS).catch(() => undefined))?.clock;
  }

  /** Nothing that is emitted has to arrive: followers read Postgres, and the rest is sent again soon. */
  emit(subject: (typeof SUBJECTS)[keyof typeof SUBJECTS], data: object): void {
    if (this.state !== 'connected') return;
    this.client.emit(subject, data).subscribe({ error: (error: unknown) => this.dropped(subject, error) });
  }

  /** Hosts speak plain JSON, without Nest's envelope. */
  sendOrders(host: string, orders: Orders | ShortOrders): void {
    const subject = ordersSubject(host);
    try {
      if (this.isConnected) this.connection.publish(subject, encodeJson(orders));
    } catch (error) {
      this.dropped(subject, error);
    }
  }

  /** Gives `undefined` if the host does not answer, or not in JSON. */
  async call(host: string, call: Call, timeoutMs: number): Promise<unknown> {
    if (this.state !== 'connected') return undefined;
    return new Promise((resolve) => {
      const giveUp = (): void => resolve(undefined);
      this.calls.add(giveUp);
      void this.connection
        .request(callSubject(host), encodeJson(call), { timeout: timeoutMs })
        .then(({ data }) => resolve(decodeJson(data)), giveUp)
        .finally(() => this.calls.delete(giveUp));
    });
  }

  private get connection(): NatsConnection {
    return this.client.unwrap<NatsConnection>();
  }

  /** It goes by NATS's own client, in Nest's envelope, since Nest has no public way to tell that nobody was listening. */
  private async request(delivery: Delivery, timeoutMs: number): Promise<DeliveryAnswer> {
    const sentAt = performance.now();
    const lost = merge(this.disconnections, this.newLeaders.pipe(delay(NEW_LEADER_GRACE_MS)));
    const envelope = encodeJson({ id: 'delivery', pattern: SUBJECTS.commands, data: delivery });
    const asked = this.connection.request(SUBJECTS.commands, envelope, { timeout: Math.max(timeoutMs, 1) });
    const message = await firstValueFrom(from(asked).pipe(takeUntil(lost)));
    const { response: answer } = message.json<{ response?: DeliveryAnswer }>();
    if (!answer) throw new Error('the cluster-manager failed to answer');
    this.clock.hear(answer.clock, performance.now() - sentAt);
    return answer;
  }

  private newOutbox(): Outbox {
    return new Outbox((submissions) => this.deliver(submissions, COMMAND_TIMEOUT_MS));
  }

  private dropped(subject: string, error: unknown): void {
    this.logger.warn({ subject, cause: messageOf(error) }, 'dropped a message');
  }
}
