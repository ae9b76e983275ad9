// Questions from one service to another that change nothing in the log, and streams of bytes made of such questions.
// The reader asks for each piece, so a slow one fills no memory.
import { ErrorCode, headers, type Msg, type NatsConnection } from 'nats';
import { z } from 'zod';
import { Alarm, codeOf, Failure, messageOf, pause } from '#libs/runtime';
import { decodeJson, encodeJson } from './wire';

const ERROR = 'Drover-Error';
const NO_RESPONDERS: string = ErrorCode.NoResponders;

/** Well inside a NATS message. */
const PIECE_BYTES = 512 * 1024;

/** Either end of a stream gives up once the other has been silent for this long. */
const SILENCE_MS = 120_000;
const RETRY_MS = 50;

/** A reader of the event stream can have events sent to any subject, and those are never in such an envelope. */
const envelopeSchema = z.object({ pattern: z.string(), data: z.unknown() });

const pullSchema = z.union([z.object({ offset: z.int() }), z.object({ close: z.literal(true) })]);

export class NobodyAnswers extends Failure {}

export class Requests {
  constructor(private readonly connection: NatsConnection) {}

  /** One of the processes that answer this subject gets each question. Gives what ends that. */
  answer(subject: string, handle: (data: unknown) => Promise<Uint8Array>): () => void {
    const reply = async (message: Msg): Promise<void> => {
      const { data: envelope } = envelopeSchema.safeParse(decodeJson(message.data));
      if (envelope?.pattern !== subject) return;
      try {
        message.respond(await handle(envelope.data));
      } catch (error) {
        const failure = headers();
        failure.set(ERROR, 'true');
        message.respond(Buffer.from(messageOf(error)), { headers: failure });
      }
    };
    const callback = (error: unknown, message: Msg): void => {
      if (!error) reply(message).catch(() => undefined);
    };
    const subscription = this.connection.subscribe(subject, { queue: subject, callback });
    return () => subscription.unsubscribe();
  }

  /** Rejects with what the other service threw. */
  async ask(subject: string, data: object, timeoutMs: number): Promise<Buffer> {
    const asked = this.connection.request(subject, encodeJson({ pattern: subject, data }), { timeout: timeoutMs });
    const message = await asked.catch((error: unknown) => {
      throw new NobodyAnswers(codeOf(error) === NO_RESPONDERS ? 'none is running' : 'no answer came', { cause: error });
    });
    const bytes = Buffer.from(message.data);
    if (message.headers?.has(ERROR)) throw new Failure(bytes.toString());
    return bytes;
  }

  /** Resolves once a reader has had it all. The source is left to its owner to end. */
  async offer(subject: string, source: AsyncIterable<Buffer>, signal: AbortSignal): Promise<void> {
    const pieces = inPieces(source);
    const news = new Alarm();
    let [offset, heardAt] = [0, performance.now()];
    let outcome: Readonly<{ error?: unknown }> | undefined;
    const pull = async (data: unknown): Promise<Uint8Array> => {
      const wanted = pullSchema.parse(data);
      if (!('offset' in wanted) || wanted.offset !== offset) throw new Failure('its reader went away');
      heardAt = Infinity;
      const { value: piece = Buffer.alloc(0) } = await pieces.next();
      [offset, heardAt] = [offset + piece.length, performance.now()];
      if (piece.length === 0) outcome = {};
      return piece;
    };
    const fail = (error: unknown): never => {
      outcome = { error };
      throw error;
    };
    const stop = this.answer(subject, (data) =>
      pull(data)
        .catch(fail)
        .finally(() => news.ring()),
    );
    try {
      while (!outcome) {
        signal.throwIfAborted();
        if (performance.now() - heardAt > SILENCE_MS) throw new Failure('its reader went away');
        await news.sleep(250);
      }
      if ('error' in outcome) throw outcome.error;
    } finally {
      stop();
    }
  }

  /** Waits for the offer to begin, for as long as the signal allows. */
  async *take(subject: string, signal: AbortSignal): AsyncGenerator<Buffer> {
    let [offset, isWhole] = [0, false];
    try {
      while (!isWhole) {
        signal.throwIfAborted();
        const piece = await this.ask(subject, { offset }, SILENCE_MS).catch((error: unknown) => {
          if (offset > 0 || !(error instanceof NobodyAnswers) || codeOf(error.cause) !== NO_RESPONDERS) throw error;
          return pause(RETRY_MS, signal).then(() => undefined);
        });
        [offset, isWhole] = [offset + (piece?.length ?? 0), piece?.length === 0];
        if (piece?.length) yield piece;
      }
    } finally {
      if (!isWhole) this.ask(subject, { close: true }, 1000).catch(() => undefined);
    }
  }
}

async function* inPieces(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer, undefined> {
  let held: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of source) {
    held.push(chunk);
    for (bytes += chunk.length; bytes >= PIECE_BYTES; bytes -= PIECE_BYTES) {
      const all = held.length === 1 && held[0] ? held[0] : Buffer.concat(held);
      held = [all.subarray(PIECE_BYTES)];
      yield all.subarray(0, PIECE_BYTES);
    }
  }
  if (bytes > 0) yield Buffer.concat(held);
}
