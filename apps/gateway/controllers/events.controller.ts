import { Controller } from '@nestjs/common';
import { type EventList, type EventPage, routes } from '#libs/contract';
import { eventView } from '#libs/contract/shapes';
import { streamOf } from '#libs/domain';
import { In, type Input, Serve } from '../http/serve';
import { DEFAULT_LIMIT } from '../paging';
import { Reads } from '../reads';

/** No index serves a filter by type, so one request looks at no more than this many events. */
const MAX_EXAMINED = 200_000;

@Controller()
export class EventsController {
  constructor(private readonly reads: Reads) {}

  @Serve(routes.listEvents)
  async list(@In() { query }: Input<typeof routes.listEvents>): Promise<EventPage> {
    const { after = 0, limit = DEFAULT_LIMIT, stream } = query;
    const { position, root } = this.reads.cluster;
    const upTo = stream === undefined ? Math.min(position, after + MAX_EXAMINED) : position;
    const types = query.type?.map((type) => type.slice('drover.'.length));
    const events = after < upTo ? await this.reads.events({ after, upTo, limit, stream, types }) : [];
    const next = events[limit - 1]?.position ?? Math.max(after, upTo);
    return { items: events.map((event) => eventView(root, event)), next };
  }

  @Serve(routes.instanceHistory)
  async history(@In() input: Input<typeof routes.instanceHistory>): Promise<EventList> {
    const { after = 0, limit = DEFAULT_LIMIT } = input.query;
    const { id, position } = await this.reads.instance(this.reads.instanceRef(input));
    const events = await this.reads.events({ after, upTo: position, limit, stream: streamOf('instance', id) });
    const last = events.at(-1)?.position ?? position;
    return {
      items: events.map((event) => eventView(this.reads.cluster.root, event)),
      next: last < position ? last : null,
    };
  }
}
