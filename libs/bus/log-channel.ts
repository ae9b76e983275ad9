// How committed events reach the replicas: those of other processes over NATS, and that of the manager's own process
// directly, which spares it reading them back and lets both share one copy of what the events hold.
import { Controller, type INestMicroservice, Module } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import type { NatsConnection } from 'nats';
import type { ClusterEvent } from '#libs/domain';
import { type EncodedEvent, Replica, wholeJsonOf } from '#libs/event-log';
import { type Logger, messageOf } from '#libs/runtime';
import { Bus } from './bus';
import { listen, natsTransport, provide } from './nest';
import { SUBJECTS } from './subjects';
import { intoMessages, type NatsAccess } from './wire';

@Controller()
class LogController {
  constructor(
    private readonly replica: Replica,
    private readonly bus: Bus,
  ) {}

  @EventPattern(SUBJECTS.log)
  follow(@Payload() events: readonly ClusterEvent[]): void {
    if (events.some(({ type }) => type === 'cluster.opened')) this.bus.leaderChanged();
    this.replica.receive(events);
  }
}

@Module({ controllers: [LogController] })
class LogModule {}

/** The events are in JSON already, for Postgres, so Nest's envelope is written around them here. */
export const logPayloadsOf = (encoded: readonly EncodedEvent[]): Buffer[] =>
  intoMessages(encoded.map(wholeJsonOf), (event) => Buffer.byteLength(event)).map((message) =>
    Buffer.from(`{"pattern":"${SUBJECTS.log}","data":[${message.join()}]}`),
  );

export class LogChannel {
  private readonly own: LogController;

  private constructor(
    private readonly listener: INestMicroservice,
    private readonly bus: Bus,
    private readonly logger: Logger,
  ) {
    this.own = listener.get(LogController);
  }

  static async open(replica: Replica, bus: Bus, nats: NatsAccess, logger: Logger): Promise<LogChannel> {
    const module = { module: LogModule, providers: [provide(replica), provide(bus)] };
    return new LogChannel(await listen(module, natsTransport(nats, 'replica'), logger), bus, logger);
  }

  /** `payloads` are those of the same events. */
  publish(events: readonly ClusterEvent[], payloads: readonly Buffer[]): void {
    if (events.length === 0) return;
    try {
      if (this.bus.isConnected)
        for (const payload of payloads) this.listener.unwrap<NatsConnection>().publish(SUBJECTS.log, payload);
    } catch (error) {
      this.logger.warn({ subject: SUBJECTS.log, cause: messageOf(error) }, 'dropped a message');
    }
    this.own.follow(events);
  }

  close(): Promise<void> {
    return this.listener.close();
  }
}
