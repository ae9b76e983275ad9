// The JetStream stream of public events: a copy of the log's end, which may be lost at any time.
//
// Messages are sent without waiting, and only the last of a batch asks for an answer. The first names the sequence that it
// must follow, and each later one the id of the message before it, so that answer stands for all. Sequences alone would not
// do: a message that was refused because another relay took its place would leave the next one acceptable.
import {
  DiscardPolicy,
  headers,
  type JetStreamManager,
  type NatsConnection,
  NatsError,
  nanos,
  StorageType,
  type StreamInfo,
} from 'nats';
import { z } from 'zod';
import { EVENT_STREAM } from '#libs/control';
import type { Platform } from './platform';
import { positionOf } from './stream-plan';
import { connectOnce, decodeJson } from './wire';

const PATIENCE_MS = 5000;
const REPLICAS = 3;
const HEADER_ROOM_BYTES = 512;
/** Ids serve only to chain messages, so the server need not remember them for long. */
const ID_LIFE_MS = 1000;
const LEAST_BYTES = 2 ** 20;
const NO_SUCH_STREAM = 10059;
const NO_ROOM = 10047;

const envelope = z.object({
  source: z.string().regex(/^\/drover\/[^/]+\/\d{1,15}$/),
  id: z.string().regex(/^\d{1,15}$/),
  type: z.string(),
  subject: z.string(),
  time: z.string(),
});

const answer = z.object({
  duplicate: z.boolean().optional(),
  error: z.object({ description: z.string() }).optional(),
});

export type Streamed = z.infer<typeof envelope> & Readonly<{ cluster: string; generation: number; position: number }>;

export type StreamContents = Readonly<{
  sequence: number;
  messages: number;
  bytes: number;
  maxBytes: number;
  /** Messages have been deleted from its middle or its end. */
  hasHoles: boolean;
  /** Absent if the stream is empty, or ends with something that is no event. */
  last: Streamed | undefined;
}>;

/** `id` tells the event from any other of any generation. */
export type StreamMessage = Readonly<{ type: string; id: string; body: Uint8Array }>;

const hasCode = (error: unknown, code: number): boolean =>
  error instanceof NatsError && error.api_error?.err_code === code;

function absent(error: unknown): undefined {
  if (hasCode(error, NO_SUCH_STREAM)) return undefined;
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
    const { streams } = await nats.jetstreamManager({ timeout: PATIENCE_MS, checkAPI: false });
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
    const hasHoles = messages > 0 && messages < sequence - first + 1;
    const last = messages > 0 && !hasHoles ? await this.eventAt(sequence) : undefined;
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
        duplicate_window: nanos(ID_LIFE_MS),
        num_replicas: replicas,
      });
    await (this.nats.info?.cluster ? add(REPLICAS).catch(() => add(1)) : add(1)).catch((error: unknown) => {
      if (!hasCode(error, NO_ROOM) || maxBytes <= LEAST_BYTES) throw error;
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

  /** If it fails, the stream has taken some of the messages from the front, or none. */
  async append(sequence: number, messages: readonly StreamMessage[]): Promise<void> {
    let previous: string | undefined;
    for (const [index, { type, id, body }] of messages.entries()) {
      const conditions = headers();
      if (previous === undefined) conditions.append('Nats-Expected-Last-Sequence', String(sequence));
      else conditions.append('Nats-Expected-Last-Msg-Id', previous);
      // With the sequence in its id, an event that is sent again after a purge is not taken for a duplicate.
      previous = `${id}.${sequence + index + 1}`;
      conditions.append('Nats-Msg-Id', previous);
      const subject = `drover.events.${type}`;
      if (index < messages.length - 1) {
        this.nats.publish(subject, body, { headers: conditions });
        continue;
      }
      const reply = await this.nats.request(subject, body, { headers: conditions, timeout: PATIENCE_MS });
      const { error, duplicate } = answer.parse(decodeJson(reply.data));
      if (error ?? duplicate) throw new Error(error?.description ?? 'another relay has sent the same');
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

export async function streamPosition(platform: Platform): Promise<number> {
  const contents = await withStream(platform, (stream) => stream.inspect());
  const { root, position } = platform.replica.cluster;
  return contents ? positionOf(contents, root, position) : 0;
}

/** Empties the stream, and the relay fills it again. */
export const discardStream = (platform: Platform): Promise<void> => withStream(platform, (stream) => stream.purge());
