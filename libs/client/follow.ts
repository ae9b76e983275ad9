// Follows the log across broken connections. It uses nothing that a browser lacks.
import { createParser } from 'eventsource-parser';
import { type EventsQuery, type EventView, type Progress, readProgress } from '#libs/contract';
import { ApiError, UnreachableError } from './errors';
import { sleep } from './retry';

export type FollowOptions = Readonly<{
  signal?: AbortSignal;
  /** Each is called once for an outage. */
  onBreak?: () => void;
  onResume?: () => void;
}>;

type Open = (query: EventsQuery) => Promise<AsyncIterable<Uint8Array>>;

const RETRY_PAUSE_MS = 500;

const mayPass = (error: unknown): boolean =>
  error instanceof UnreachableError || (error instanceof ApiError && (error.status === 429 || error.status >= 500));

const progressOf = ({ source, id }: EventView): Progress => ({
  generation: Number(source.slice(source.lastIndexOf('/') + 1)),
  after: Number(id),
});

/** A connection that breaks just ends. */
async function* untilBroken(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  try {
    yield* chunks;
  } catch {
    return;
  }
}

async function* parse(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<EventView | Progress> {
  const parsed: (EventView | Progress | undefined)[] = [];
  const decoder = new TextDecoder();
  const parser = createParser({
    onEvent: ({ data }) => parsed.push(JSON.parse(data) as EventView),
    onComment: (comment) => parsed.push(readProgress(comment)),
  });
  for await (const chunk of untilBroken(chunks)) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    yield* parsed.splice(0).filter((item) => item !== undefined);
  }
}

export async function* follow(open: Open, query: EventsQuery, options: FollowOptions): AsyncGenerator<EventView> {
  const { signal, onBreak, onResume } = options;
  const isStopped = (): boolean => signal?.aborted === true;
  let progress: Progress | undefined;
  for (let hasBegun = false; !isStopped();) {
    const chunks = await open(Object.assign({}, query, progress)).catch((error: unknown) => {
      if (isStopped() || (hasBegun && mayPass(error))) return undefined;
      throw error;
    });
    if (chunks) {
      if (hasBegun) onResume?.();
      hasBegun = true;
      for await (const item of parse(chunks)) {
        if (isStopped()) return;
        progress = 'id' in item ? progressOf(item) : item;
        if ('id' in item) yield item;
      }
      if (!isStopped()) onBreak?.();
    }
    if (!isStopped()) await sleep(RETRY_PAUSE_MS);
  }
}
