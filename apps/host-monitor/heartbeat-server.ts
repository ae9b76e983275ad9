// Nest's handling of an event costs more than a heartbeat's own, so many are made one event. A short one holds no
// news, and waits a moment for others.
//
// A heartbeat is plain JSON whatever keys it has, and is never a request: answering on a reply subject that a host chose
// would let it publish anywhere.
import { NatsContext } from '@nestjs/microservices';
import type { Msg } from 'nats';
import { decodeJson, SubjectServer } from '#libs/bus';
import { HEARTBEAT_PREFIX, isWholeHeartbeat } from '#libs/control';
import { messageOf } from '#libs/runtime';

export const HEARTBEATS = `${HEARTBEAT_PREFIX}>`;

export type Heard = Readonly<{ host: string; message: unknown }>;

type Handler = (error: Error | null, message: Msg) => unknown;

const GATHER_MS = 40;

export class HeartbeatServer extends SubjectServer {
  private gathered: Heard[] = [];
  private timer: NodeJS.Timeout | undefined;
  private handled: Promise<unknown> = Promise.resolve();

  /** An echo vouches for every heartbeat that came before it, and so waits for them. */
  override getMessageHandler(channel: string): Handler {
    const handle = super.getMessageHandler(channel) as Handler;
    return (error, message) => {
      if (channel === HEARTBEATS && !error) this.gather(message);
      else void this.handOverSoon().then(() => handle(error, message));
    };
  }

  private gather({ subject, data }: Msg): void {
    const message = decodeJson(data);
    this.gathered.push({ host: subject.slice(HEARTBEAT_PREFIX.length), message });
    if (isWholeHeartbeat(message)) void this.handOverSoon();
    else this.timer ??= setTimeout(() => void this.handOverSoon(), GATHER_MS).unref();
  }

  private handOverSoon(): Promise<unknown> {
    this.handled = this.handled
      .then(() => this.handOver())
      .catch((error: unknown) => this.handleError(messageOf(error)));
    return this.handled;
  }

  private async handOver(): Promise<void> {
    const data = this.gathered;
    this.gathered = [];
    clearTimeout(this.timer);
    this.timer = undefined;
    if (data.length > 0)
      await this.handleEvent(HEARTBEATS, { pattern: HEARTBEATS, data }, new NatsContext([HEARTBEATS, undefined]));
  }
}
