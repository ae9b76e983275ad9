// Gives the pure agent its messages, its journal and its driver. Stopping it leaves every guest running.
import { randomUUID } from 'node:crypto';
import type { Msg, NatsConnection, Subscription } from 'nats';
import { decodeJson, encodeJson } from '#libs/bus/wire';
import {
  Agent,
  type AgentAction,
  callSubject,
  heartbeatSubject,
  type HostDescription,
  isOlder,
  type Orders,
  ordersSchema,
  ordersSubject,
  type Seen,
} from '#libs/control';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { type Logger, messageOf, soon, VERSION } from '#libs/runtime';
import { answerCall } from './calls';
import type { Driver, StatusListener } from './drivers/driver';
import type { Journal } from './journal';

export type HostSize = Readonly<{ cores: number; memoryMiB: number; coreRatio: number }>;

export type HostParts = Readonly<{
  name: string;
  size: HostSize;
  features: readonly string[];
  driver: Driver;
  journal: Journal;
  nats: NatsConnection;
  logger: Logger;
}>;

export class HostAgent {
  private readonly subscriptions: readonly Subscription[];
  private heartbeatMs = DEFAULT_SETTINGS.heartbeatMs;
  private pulse: NodeJS.Timeout | undefined;
  private inbox: Orders | undefined;
  private obeying: Promise<void> | undefined;
  private stopped = false;

  private constructor(
    private readonly parts: HostParts,
    private readonly agent: Agent,
    private stored: Seen | null,
  ) {
    const { nats, name } = parts;
    const subscribe = (subject: string, handle: (message: Msg) => void): Subscription =>
      nats.subscribe(subject, {
        callback: (error, message) => (error ? this.warn('cannot subscribe', error) : handle(message)),
      });
    this.subscriptions = [
      subscribe(ordersSubject(name), ({ data }) => this.receive(decodeJson(data))),
      subscribe(callSubject(name), (message) => void this.answer(message)),
    ];
    this.beat();
  }

  /** Finds every guest before the opening heartbeat, which would otherwise report them lost. */
  static async start(parts: HostParts): Promise<HostAgent> {
    const { driver, size, features } = parts;
    const seen = await parts.journal.read();
    const early: Parameters<StatusListener>[] = [];
    let listener: StatusListener = (...status) => void early.push(status);
    const found = await driver.open((run, status) => listener(run, status));
    const description: HostDescription = {
      version: VERSION,
      boot: randomUUID(),
      ...size,
      arch: 'amd64',
      drivers: [driver.name],
      accelerator: driver.accelerator,
      features: [...features],
    };
    const agent = new Agent(description, seen, found);
    for (const [run, status] of early) agent.observe(run, status);
    const host = new HostAgent(parts, agent, seen);
    listener = (run, status) => {
      agent.observe(run, status);
      host.beatIfNews();
    };
    return host;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.pulse);
    for (const subscription of this.subscriptions) subscription.unsubscribe();
    await this.obeying;
    await this.parts.driver.close();
  }

  private beat(): void {
    if (this.stopped) return;
    clearTimeout(this.pulse);
    this.pulse = setTimeout(() => this.beat(), this.heartbeatMs);
    try {
      this.parts.nats.publish(heartbeatSubject(this.parts.name), encodeJson(this.agent.heartbeat()));
    } catch (error) {
      this.warn('cannot send a heartbeat', error);
    }
  }

  private readonly beatIfNews = soon(() => {
    if (this.agent.hasNews) this.beat();
  });

  /** Each set of orders is complete, so of those that wait only the newest matters. */
  private receive(message: unknown): void {
    const { data: orders, error } = ordersSchema.safeParse(message);
    if (!orders) return this.warn('dropped malformed orders', error.issues[0]?.path.join('.'));
    if (this.inbox && isOlder(orders, this.inbox)) return;
    this.inbox = orders;
    this.obeying ??= this.obeyInbox();
  }

  private async obeyInbox(): Promise<void> {
    for (let orders = this.inbox; orders && !this.stopped; orders = this.inbox) {
      this.inbox = undefined;
      await this.obey(orders).catch((error: unknown) =>
        this.warn('cannot store the orders, and so ignores them', error),
      );
    }
    this.obeying = undefined;
  }

  private async obey(orders: Orders): Promise<void> {
    if (!this.agent.accepts(orders)) return;
    const seen = { generation: orders.generation, position: orders.position };
    if (!this.stored || isOlder(this.stored, seen)) await this.parts.journal.write(seen);
    this.stored = seen;
    for (const action of this.agent.obey(orders)) this.perform(action);
    const paceChanged = orders.heartbeatMs !== this.heartbeatMs;
    this.heartbeatMs = orders.heartbeatMs;
    if (paceChanged) this.beat();
    else if (this.agent.hasNews) this.beatIfNews();
  }

  private perform(action: AgentAction): void {
    const { driver } = this.parts;
    switch (action.do) {
      case 'start':
        return driver.start(action.run);
      case 'shutdown':
        return driver.shutdown(action.run);
      case 'kill':
        return driver.kill(action.run);
      case 'forget':
        return void driver.forget(action.run).catch((error: unknown) => this.warn('cannot forget a run', error));
      case 'purge':
        return void this.purge(action.disk);
    }
  }

  private async purge(disk: string): Promise<void> {
    try {
      await this.parts.driver.purge(disk);
      this.agent.endPurge(disk, true);
      this.beatIfNews();
    } catch (error) {
      this.agent.endPurge(disk, false);
      this.warn('cannot delete a disk', error);
    }
  }

  private async answer(message: Msg): Promise<void> {
    try {
      message.respond(encodeJson(await answerCall(decodeJson(message.data), this.agent, this.parts.driver)));
    } catch (error) {
      this.warn('cannot answer a call', error);
    }
  }

  private warn(what: string, error: unknown): void {
    this.parts.logger.warn({ host: this.parts.name, cause: messageOf(error) }, what);
  }
}
