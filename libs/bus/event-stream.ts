// The JetStream stream of public events: a copy of the log's end, which may be lost at any time.
//
// Each message names the sequence that it must follow, so a lost one leaves no gap, and the answer to the last of a batch
// stands for all. The condition must be one that every replica judges alike. A message's id is not: a replica that restarts
// forgets the last one, and would refuse all that follows.
import {
  DiscardPolicy,
  headers,
  type JetStreamManager,
  type NatsConnection,
  NatsError,
  StorageType,
  type StreamInfo,
} from 'nats';
import { z } from 'zod';
import { EVENT_STREAM } from '#libs/control';
import { messageOf } from '#libs/runtime';
import type { Platform } from './platform';
import { positionOf, type StreamContents, type Streamed } from './stream-plan';
import { connectOnce, decodeJson } from './wire';

const TIMEOUT_MS = 5000;
const REPLICAS = 3;
const HEADER_ROOM_BYTES = 512;
const LEAST_BYTES = 2 ** 20;
const NO_SUCH_STREAM = 10059;
const NO_SUCH_MESSAGE = 10037;
const NO_ROOM = 10047;
const NO_SUITABLE_PEERS = 10005;

const envelope = z.object({
  source: z.string().regex(/^\/drover\/[^/]+\/\d{1,15}$/),
  id: z.string().regex(/^\d{1,15}$/),
  type: z.string(),
  subject: z.string(),
  time: z.string(),
});

const answer = z.object({ error: z.object({ description: z.string() }).optional() });

export type StreamMessage = Readonly<{ type: string; body: Uint8Array }>;

const hasCode = (error: unknown, code: number): boolean =>
  error instanceof NatsError && error.api_error?.err_code === code;

/** A cluster gives the same code when its servers are away, which no smaller size would mend. */
const lacksRoom = (error: unknown): boolean =>
  hasCode(error, NO_ROOM) || (hasCode(error, NO_SUITABLE_PEERS) && messageOf(error).includes('storage'));

function absent(error: unknown): undefined {
  if (hasCode(error, NO_SUCH_STREAM) || hasCode(error, NO_SUCH_MESSAGE)) return undefined;
  throw error;
}

export class EventStream {
  private constructor(
    private readonly nats: NatsConnection,
    private readonly streams: JetStreamManager['streams'],
  ) {}

  /** The connection is its own, so commands never queue behind a refill. Once it is lost, every call fails. */
  static async connect({ nats: access }: Pick<Platform, 'nats'>): Promise<EventStream> {
    const nats = await connectOnce(access, 'event-stream');
    const { streams } = await nats.jetstreamManager({ timeout: TIMEOUT_MS, checkAPI: false });
    return new EventStream(nats, streams);
  }

  get maxBodyBytes(): number {
    return (this.nats.info?.max_payload ?? Infinity) - HEADER_ROOM_BYTES;
  }

  close(): Promise<void> {
    return this.nats.close();
  }

  /** Gives `undefined` if there is no stream. */
  async inspect(): Promise<StreamContents | undefined> {
    const info = await this.streams.info(EVENT_STREAM).catch(absent);
    if (!info) return undefined;
    const { messages, bytes, first_seq: first, last_seq: sequence } = info.state;
    const isWhole = messages > 0 && messages === sequence - first + 1;
    // The oldest message may be discarded at any moment.
    const [oldest, last] = isWhole
      ? await Promise.all([this.eventAt(first).catch(absent), this.eventAt(sequence)])
      : [];
    const isOutOfStep = !!oldest && oldest.source === last?.source && last.position - oldest.position !== messages - 1;
    const hasHoles = messages > 0 && (!isWhole || isOutOfStep);
    return { sequence, messages, bytes, maxBytes: info.config.max_bytes, hasHoles, last };
  }

  /**
   * A server does not reliably say how many peers it has, so this asks for three copies and settles for one. NATS reserves
   * the whole size, so it settles for a smaller stream too.
   */
  async create(maxBytes: number): Promise<void> {
    const add = (replicas: number): Promise<StreamInfo> =>
      this.streams.add({
        name: EVENT_STREAM,
        subjects: ['drover.events.>'],
        storage: StorageType.File,
        discard: DiscardPolicy.Old,
        max_bytes: maxBytes,
        num_replicas: replicas,
      });
    await (this.nats.info?.cluster ? add(REPLICAS).catch(() => add(1)) : add(1)).catch((error: unknown) => {
      if (!lacksRoom(error) || maxBytes <= LEAST_BYTES) throw error;
      return this.create(Math.ceil(maxBytes / 2));
    });
  }

  /** Fails while a cluster has too few servers. */
  async replicate(): Promise<void> {
    if (!this.nats.info?.cluster) return;
    const { config } = await this.streams.info(EVENT_STREAM);
    if (config.num_replicas < REPLICAS) await this.streams.update(EVENT_STREAM, { num_replicas: REPLICAS });
  }

  async resize(maxBytes: number): Promise<void> {
    await this.streams.update(EVENT_STREAM, { max_bytes: maxBytes });
  }

  /** Its consumers stay, and its sequence goes on. */
  async purge(): Promise<void> {
    await this.streams.purge(EVENT_STREAM).catch(absent);
  }

  /**
   * If it fails, the stream has taken some of the messages from the front, or none. The first is answered before the rest are
   * sent: if another relay has taken its place, a later one would fit by its sequence. Two that do overlap send the same
   * events, unless the stream was purged between them, and `inspect` then finds it out of step.
   */
  async append(sequence: number, messages: readonly StreamMessage[]): Promise<void> {
    for (const [index, { type, body }] of messages.entries()) {
      const conditions = headers();
      conditions.append('Nats-Expected-Last-Sequence', String(sequence + index));
      const subject = `drover.events.${type}`;
      if (index > 0 && index < messages.length - 1) {
        this.nats.publish(subject, body, { headers: conditions });
        continue;
      }
      const reply = await this.nats.request(subject, body, { headers: conditions, timeout: TIMEOUT_MS });
      const { error } = answer.parse(decodeJson(reply.data));
      if (error) throw new Error(error.description);
    }
  }

  private async eventAt(seq: number): Promise<Streamed | undefined> {
    const { data: event } = envelope.safeParse(decodeJson((await this.streams.getMessage(EVENT_STREAM, { seq })).data));
    if (!event) return undefined;
    const [, , cluster = '', generation] = event.source.split('/');
    return { ...event, cluster, generation: Number(generation), position: Number(event.id) };
  }
}

async function withStream<T>(platform: Platform, use: (stream: EventStream) => Promise<T>): Promise<T> {
  const stream = await EventStream.connect(platform);
  return use(stream).finally(() => stream.close());
}

export const inspectStream = (platform: Platform): Promise<StreamContents | undefined> =>
  withStream(platform, (stream) => stream.inspect());

export async function streamPosition(platform: Platform): Promise<number> {
  const contents = await inspectStream(platform);
  const { root, position } = platform.replica.cluster;
  return contents ? positionOf(contents, root, position) : 0;
}

/** Empties the stream, and the relay fills it again. */
export const discardStream = (platform: Platform): Promise<void> => withStream(platform, (stream) => stream.purge());
