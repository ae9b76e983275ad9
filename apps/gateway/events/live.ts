// Server-sent events. Nothing is pushed to a client: each pulls its next page once its socket has taken the one before. So
// one that is slow holds a page of memory, and then reads Postgres, where all such clients share one connection.
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { EVENT_STREAM_TYPE, HEADERS, writeProgress } from '#libs/contract';
import { eventView } from '#libs/contract/events';
import { type ClusterEvent, generationAt } from '#libs/domain';
import { messageOf, pause } from '#libs/runtime';
import { ApiProblem } from '../http/problems';
import { type Exchange, hangUpSignal } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { oneAtATime } from '../shared/one-at-a-time';
import { isSelected, reachOf, type Selection } from './cursor';

const MAX_STREAMS = 256;
const PAGE_EVENTS = 500;
/** To pass over an event costs next to nothing, and a page ends at its size in any case. */
const EXAMINED_IN_MEMORY = 5000;
const PAGE_CHARACTERS = 256 * 1024;
const KEEP_ALIVE_MS = 10_000;
/** A client hears this soon that its filter has passed over events. */
const PROGRESS_MS = 1000;
/** The more streams there are, the longer each lets events gather for one write. Up to this many do not wait at all. */
const STREAMS_PER_MS = 8;
/** A client that takes nothing for this long gives up its place. */
const STALL_MS = 60_000;

/** `last` is the position of the last event in it, and `next` the last that was examined. */
type Page = Readonly<{ text: string; last: number; next: number }>;

@Injectable()
export class LiveEvents implements OnModuleDestroy {
  private readonly open = new Set<ServerResponse>();
  private readonly inMemory = oneAtATime();
  private readonly inPostgres = oneAtATime();

  constructor(
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
  ) {}

  onModuleDestroy(): void {
    for (const response of this.open) response.end();
  }

  /** Takes the connection from the router. After any trouble it ends the stream, and the client resumes. */
  serve(exchange: Exchange, after: number, selection: Selection): void {
    if (this.open.size >= MAX_STREAMS)
      throw new ApiProblem('too-many-requests', `this gateway already serves ${MAX_STREAMS} live streams of events`);
    const hangUp = hangUpSignal(exchange);
    hangUp.throwIfAborted();
    const response = exchange.reply.hijack().raw;
    this.open.add(response);
    hangUp.addEventListener('abort', () => this.open.delete(response));
    response.writeHead(200, {
      'content-type': EVENT_STREAM_TYPE,
      'cache-control': 'no-store',
      'x-accel-buffering': 'no',
      [HEADERS.position]: this.reader.cluster.position,
    });
    this.pump(response, after, selection, hangUp).catch((error: unknown) => {
      if (!hangUp.aborted) this.platform.logger.warn({ cause: messageOf(error) }, 'ended a live stream of events');
      response.end();
      if (response.writableLength > 0) response.destroy();
    });
  }

  private async pump(
    response: ServerResponse,
    start: number,
    selection: Selection,
    hangUp: AbortSignal,
  ): Promise<void> {
    const { replica } = this.platform;
    let told = { position: start, at: performance.now() };
    const write = async (text: string, position: number): Promise<void> => {
      if (!response.writableEnded && !response.write(text)) await drained(response, hangUp);
      told = { position, at: performance.now() };
    };
    const keepAlive = (position: number): Promise<void> => {
      const progress = writeProgress({ generation: generationAt(replica.cluster.root, position), after: position });
      return write(`: ${progress}\n${position > told.position ? `id: ${position}\n` : ''}\n`, position);
    };
    await keepAlive(start);
    for (let after = start; !hangUp.aborted;) {
      if (await replica.reach(after + 1, PROGRESS_MS)) {
        const { text, last, next } = await this.page(after, selection, hangUp);
        if (text !== '') await write(text, last);
        after = next;
      }
      if (performance.now() - told.at >= (after > told.position ? PROGRESS_MS : KEEP_ALIVE_MS)) await keepAlive(after);
      if (this.open.size > STREAMS_PER_MS && after >= replica.cluster.position)
        await pause(this.open.size / STREAMS_PER_MS, hangUp);
    }
  }

  private async page(after: number, selection: Selection, hangUp: AbortSignal): Promise<Page> {
    const page = await this.inMemory(() => {
      const recent = this.platform.replica.feed.recent(after, EXAMINED_IN_MEMORY);
      const selected = recent?.filter((event) => isSelected(event, selection));
      return recent && selected && this.pageOf(this.reader.ownedBy(selection.owner, selected), after + recent.length);
    });
    return (
      page ??
      this.inPostgres(async () => {
        hangUp.throwIfAborted();
        const upTo = reachOf(after, this.reader.cluster.position, selection);
        const events = await this.reader.events({ after, upTo, limit: PAGE_EVENTS, ...selection });
        return this.pageOf(this.reader.ownedBy(selection.owner, events), events[PAGE_EVENTS - 1]?.position ?? upTo);
      })
    );
  }

  private pageOf(events: readonly ClusterEvent[], examined: number): Page {
    let [text, last] = ['', 0];
    for (const event of events) {
      if (text.length >= PAGE_CHARACTERS) return { text, last, next: last };
      text += `id: ${event.position}\ndata: ${JSON.stringify(eventView(this.reader.cluster.root, event))}\n\n`;
      last = event.position;
    }
    return { text, last, next: examined };
  }
}

async function drained(response: ServerResponse, hangUp: AbortSignal): Promise<void> {
  const timer = setTimeout(() => response.destroy(), STALL_MS);
  await once(response, 'drain', { signal: hangUp }).finally(() => clearTimeout(timer));
}
