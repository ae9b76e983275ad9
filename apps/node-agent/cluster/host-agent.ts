// A host's side of the conversation: heartbeats out, orders and calls in. Stopping it leaves every guest running.
import { randomUUID } from 'node:crypto';
import type { Msg, NatsConnection, Subscription } from 'nats';
import { decodeJson, encodeJson } from '#libs/bus/wire';
import {
  callSubject,
  heartbeatSubject,
  isOlder,
  type Orders,
  ordersSchema,
  ordersSubject,
  type Seen,
  type ShortOrders,
  shortOrdersSchema,
} from '#libs/control';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { coalesce, messageOf, VERSION } from '#libs/runtime';
import { type HostSize, portSpaceOf } from '../machine';
import { answerCall, encodeAnswer } from './calls';
import { Guests, type GuestsParts } from './guests';
import { HostShutdown, type ShutdownResult } from './host-shutdown';
import type { Journal } from './journal';

type HostParts = GuestsParts & Readonly<{ name: string; size: HostSize; journal: Journal; nats: NatsConnection }>;

/** After this many heartbeats in a row with no orders for it, the agent says so. */
const UNANSWERED_LIMIT = 4;

const UNANSWERED = 'no orders come; the control plane is away, this host was removed, or another agent has its name';

export class HostAgent {
  /** Resolves once the cluster has answered it. */
  readonly heard: Promise<void>;
  private onHeard: () => void = () => undefined;
  private readonly subscriptions: readonly Subscription[];
  private heartbeatMs = DEFAULT_SETTINGS.heartbeatMs;
  private nextBeat: NodeJS.Timeout | undefined;
  private unanswered = 0;
  private orderedAt = performance.now();
  private inbox: Orders | undefined;
  private obeying: Promise<void> | undefined;
  private stopped = false;
  private shutdown: HostShutdown | undefined;

  private constructor(
    private readonly parts: HostParts,
    private readonly guests: Guests,
    private stored: Seen | null,
    private stopGraceMs: number,
  ) {
    const { nats, name } = parts;
    const subscribe = (subject: string, handle: (message: Msg) => void): Subscription =>
      nats.subscribe(subject, {
        callback: (error, message) => (error ? this.warn('cannot subscribe', error) : handle(message)),
      });
    this.heard = new Promise((resolve) => (this.onHeard = resolve));
    this.subscriptions = [
      subscribe(ordersSubject(name), ({ data }) => this.receive(decodeJson(data))),
      subscribe(callSubject(name), (message) => void this.answer(message)),
    ];
    guests.onChange = this.beatIfNews;
    this.beat();
  }

  static async start(given: HostParts): Promise<HostAgent> {
    const parts = { ...given, logger: given.logger.child({ host: given.name }) };
    const { driver, size, journal } = parts;
    const seen = await journal.read();
    const { name, accelerator, hardware, forwardAddress } = driver;
    const description = { version: VERSION, boot: randomUUID(), ...size, arch: 'amd64', drivers: [name], accelerator };
    const offers = { hardware, forwardAddress, portSpace: forwardAddress && portSpaceOf(forwardAddress) };
    const stopGraceMs = await journal.readStopGraceMs();
    return new HostAgent(parts, await Guests.open(parts, { ...description, ...offers }, seen), seen, stopGraceMs);
  }

  get runStates(): readonly string[] {
    return this.guests.agent.runStates;
  }

  get ordersAgeMs(): number {
    return performance.now() - this.orderedAt;
  }

  /** The host is going down. There is no way back but a new agent, and asking again joins the same shutdown. */
  shutDownHost(): Promise<ShutdownResult> {
    const { driver, logger } = this.parts;
    const settings = (): { heartbeatMs: number; stopGraceMs: number } => ({
      heartbeatMs: this.heartbeatMs,
      stopGraceMs: this.stopGraceMs,
    });
    this.shutdown ??= new HostShutdown({
      agent: this.guests.agent,
      driver,
      logger,
      orderedAt: this.orderedAt,
      settings,
    });
    this.beat();
    return this.shutdown.result;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.nextBeat);
    for (const subscription of this.subscriptions) subscription.unsubscribe();
    await this.obeying;
    await this.guests.close();
  }

  private beat(): void {
    if (this.stopped) return;
    clearTimeout(this.nextBeat);
    this.nextBeat = setTimeout(() => {
      if (++this.unanswered === UNANSWERED_LIMIT) this.parts.logger.warn(UNANSWERED);
      this.beatSoon();
    }, this.heartbeatMs);
    try {
      const heartbeat = this.guests.agent.shorten(this.guests.heartbeat(this.heartbeatMs));
      this.parts.nats.publish(heartbeatSubject(this.parts.name), encodeJson(heartbeat));
    } catch (error) {
      this.warn('cannot send a heartbeat', error);
    }
  }

  private readonly beatIfNews = coalesce(() => {
    if (this.guests.agent.hasNews) this.beat();
  });

  /** Hosts that share a connection then share a write. */
  private readonly beatSoon = coalesce(() => this.beat());

  private receive(message: unknown): void {
    const isShort = typeof message === 'object' && message !== null && !('runs' in message);
    const { data: orders, error } = (isShort ? shortOrdersSchema : ordersSchema).safeParse(message);
    if (!orders) this.warn('dropped malformed orders', error.issues[0]?.path.join('.'));
    else if ('runs' in orders) this.enqueue(orders);
    else if (!orders.resend) this.accept(orders);
    else {
      this.guests.agent.resend(orders);
      this.beatIfNews();
    }
  }

  /** Each set of orders is complete, so of those that wait only the newest matters. */
  private enqueue(orders: Orders): void {
    if (!this.accept(orders)) return;
    this.inbox = orders;
    this.obeying ??= this.obeyInbox();
  }

  private accept(orders: Orders | ShortOrders): boolean {
    if (!this.guests.agent.accepts(orders) || (this.inbox && isOlder(orders, this.inbox))) return false;
    if (this.unanswered >= UNANSWERED_LIMIT) this.parts.logger.info('orders come again');
    this.unanswered = 0;
    this.orderedAt = performance.now();
    this.onHeard();
    this.guests.renewLease(orders);
    return true;
  }

  private async obeyInbox(): Promise<void> {
    for (let orders = this.inbox; orders && !this.stopped; orders = this.inbox) {
      this.inbox = undefined;
      await this.obey(orders);
    }
    this.obeying = undefined;
  }

  private async obey(orders: Orders): Promise<void> {
    const { agent } = this.guests;
    if (!agent.accepts(orders)) return;
    this.guests.obey((await this.remember(orders)) ? orders : withoutStarts(orders));
    this.rememberGrace(orders);
    this.shutdown?.hear(orders);
    const paceChanged = orders.heartbeatMs !== this.heartbeatMs;
    this.heartbeatMs = orders.heartbeatMs;
    if (paceChanged) this.beat();
    else if (agent.hasNews) this.beatIfNews();
  }

  /** Says whether the orders' position is safely stored. */
  private async remember({ generation, position }: Orders): Promise<boolean> {
    const seen = { generation, position };
    try {
      if (!this.stored || isOlder(this.stored, seen)) await this.parts.journal.write(seen);
      this.stored = seen;
      return true;
    } catch (error) {
      this.warn('cannot store its orders, and so starts nothing', error);
      return false;
    }
  }

  private rememberGrace({ stopGraceMs = this.stopGraceMs }: Orders): void {
    if (stopGraceMs === this.stopGraceMs) return;
    this.stopGraceMs = stopGraceMs;
    this.parts.journal
      .writeStopGraceMs(stopGraceMs)
      .catch((error: unknown) => this.warn('cannot store stopGraceMs', error));
  }

  private async answer(message: Msg): Promise<void> {
    try {
      const heartbeat = (): object => this.guests.heartbeat(this.heartbeatMs);
      const answer = await answerCall(decodeJson(message.data), heartbeat, this.parts.driver);
      message.respond(encodeAnswer(answer));
    } catch (error) {
      this.warn('cannot answer a call', error);
    }
  }

  private warn(what: string, error: unknown): void {
    this.parts.logger.warn({ cause: messageOf(error) }, what);
  }
}

/** A host whose disk is full must still kill and purge, or it would never have space again. */
const withoutStarts = (orders: Orders): Orders => ({ ...orders, runs: orders.runs.map(({ spec, ...order }) => order) });
