import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { EVENT_STREAM_TYPE, type EventList, type EventPage, type EventsQuery, routes } from '#libs/contract';
import { eventView } from '#libs/contract/events';
import { generationAt, streamOf } from '#libs/domain';
import { mapYielding, PACKAGE_ROOT } from '#libs/runtime';
import { DEFAULT_LIMIT } from '../http/paging';
import { invalid } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { withPostgresTimeout, ClusterReader } from '../shared/cluster-reader';
import { reachOf, seemsAhead, type Selection, selectionOf, startOf } from './cursor';
import { LiveEvents } from './live';

const SCHEMA_FILE = join(PACKAGE_ROOT, 'docs', 'events.schema.json');

function lastEventId({ request }: Exchange): number | undefined {
  const given = String(request.headers['last-event-id'] ?? '');
  if (!/^\d{0,15}$/.test(given)) throw invalid('Last-Event-ID', 'must be a position');
  return given === '' ? undefined : Number(given);
}

@Controller()
export class EventsController {
  constructor(
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly live: LiveEvents,
  ) {}

  @Serve(routes.listEvents)
  async list(@In() input: Input<typeof routes.listEvents>): Promise<EventPage | undefined> {
    const { query, request } = input;
    const { replica } = this.platform;
    const isLive = request.method === 'GET' && request.headers.accept?.toLowerCase().includes(EVENT_STREAM_TYPE);
    const cursor = {
      after: (isLive ? lastEventId(input) : undefined) ?? query.after ?? 0,
      generation: query.generation,
    };
    if (seemsAhead(replica, cursor)) await withPostgresTimeout(replica.catchUp());
    const project = query.project === undefined ? undefined : this.reader.recordedProject(query);
    const after = Math.max(startOf(replica, cursor), (project?.serial ?? 1) - 1);
    const selection = selectionOf(query, project);
    if (!isLive) return this.page(after, query, selection);
    this.live.serve(input, after, selection);
    return undefined;
  }

  @Serve(routes.eventSchema)
  async schema(@In() _input: Input<typeof routes.eventSchema>): Promise<unknown> {
    return JSON.parse(await readFile(SCHEMA_FILE, 'utf8'));
  }

  @Serve(routes.instanceHistory)
  async history(@In() input: Input<typeof routes.instanceHistory>): Promise<EventList> {
    const { after = 0, limit = DEFAULT_LIMIT } = input.query;
    const { id, position } = await this.reader.recordedInstance(input);
    const events = await this.reader.events({ after, upTo: position, limit, stream: streamOf('instance', id) });
    const last = events.at(-1)?.position ?? position;
    return {
      items: events.map((event) => eventView(this.reader.cluster.root, event)),
      next: last < position ? last : null,
    };
  }

  private async page(after: number, query: EventsQuery, selection: Selection): Promise<EventPage> {
    const { limit = DEFAULT_LIMIT } = query;
    const { position, root } = this.reader.cluster;
    const upTo = reachOf(after, position, selection);
    const events = after < upTo ? await this.reader.events({ after, upTo, limit, ...selection }) : [];
    const next = events[limit - 1]?.position ?? Math.max(after, upTo);
    const generation = query.generation === undefined ? undefined : generationAt(root, next);
    const items = await mapYielding(this.reader.ownedBy(selection.owner, events), (event) => eventView(root, event));
    return { items, next, generation };
  }
}
