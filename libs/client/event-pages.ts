import { type EventPage, type EventsQuery, type EventView, LARGEST_PAGE, routes } from '#libs/contract';
import type { BaseClient } from './base';

type Caller = Pick<BaseClient, 'call'>;
type Filter = Pick<EventsQuery, 'project' | 'type' | 'stream'>;

/** At most `limit` events, of those past `after`. It looks no further than it must to reach `head`. */
type Range = Readonly<{ after: number; head: number; limit: number }>;

const WINDOW_GROWTH = 8;

export async function eventsAfter(client: Caller, filter: Filter, range: Range): Promise<EventPage> {
  const items: EventView[] = [];
  for (let { after } = range; ;) {
    const limit = Math.min(range.limit - items.length, Math.max(1, range.head - after), LARGEST_PAGE);
    const { items: more, next } = await client.call(routes.listEvents, { query: { ...filter, after, limit } });
    items.push(...more);
    if (items.length >= range.limit || next >= range.head || next <= after) return { items, next };
    after = next;
  }
}

/** The log reads only forward, so this looks ever further back until it has enough. */
export async function newestEvents(client: Caller, filter: Filter, range: Range): Promise<EventPage> {
  const { head, limit } = range;
  for (let window = limit; ; window *= WINDOW_GROWTH) {
    const after = Math.max(range.after, head - window);
    const page = await eventsAfter(client, filter, { after, head, limit: Infinity });
    const items = page.items.filter(({ id }) => Number(id) <= head);
    if (items.length >= limit || after === range.after) return { items: items.slice(-limit), next: head };
  }
}
