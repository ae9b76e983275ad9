import { type EventPage, type EventsQuery, type EventView, routes } from '#libs/contract';
import { mapped, option, optionOr, repeated } from '../input/inputs';
import { parseAtLeast, parseText } from '../input/values';
import type { Session } from '../session';
import { verb } from '../verb';
import { eventTable } from './event-views';

type Filter = Pick<EventsQuery, 'type' | 'stream'>;

const WINDOW_GROWTH = 8;
const LARGEST_PAGE = 10_000;

const parseTypes = (text: string): string[] => text.split(',').map((type) => type.replace(/^(drover\.)?/, 'drover.'));

export const events = verb({
  name: 'events',
  summary: "List the newest events in the cluster's log",
  route: routes.listEvents,
  inputs: {
    after: option('--after <position>', 'Start after this position; 0 is the beginning', parseAtLeast(0)),
    limit: optionOr('50', '-n, --limit <n>', 'How many at most', parseAtLeast(1)),
    type: mapped(repeated('--type <types>', 'Only these types, with commas between', parseTypes), (all) => all?.flat()),
    stream: option('--stream <subject>', 'Only this subject, such as instance/ID', parseText),
  },
  examples: ['events', 'events --type instance.held,host.down', 'events --after 0 --limit 1000 --json'],
  async run(session, { after, limit, ...filter }) {
    const { position: head } = await session.call(routes.getCluster);
    const page =
      after === undefined
        ? await newest(session, filter, head, limit)
        : await readForward(session, filter, { after, head, limit });
    session.showList(page, eventTable, 'No event matches.');
    if (after !== undefined && page.next < head && !session.globals.json) {
      session.terminal.note(`The log goes on: pass --after ${page.next}.`);
    }
  },
});

/** The log reads only forward, so this looks ever further back until it has enough. */
async function newest(session: Session, filter: Filter, head: number, limit: number): Promise<EventPage> {
  for (let window = limit; ; window *= WINDOW_GROWTH) {
    const after = Math.max(0, head - window);
    const { items, next } = await readForward(session, filter, { after, head, limit: Infinity });
    if (items.length >= limit || after === 0) return { items: items.slice(-limit), next };
  }
}

async function readForward(
  session: Session,
  filter: Filter,
  range: Readonly<{ after: number; head: number; limit: number }>,
): Promise<EventPage> {
  const items: EventView[] = [];
  for (let { after } = range; ;) {
    const limit = Math.min(range.limit - items.length, LARGEST_PAGE);
    const { items: more, next } = await session.call(routes.listEvents, { query: { ...filter, after, limit } });
    items.push(...more);
    if (items.length >= range.limit || next >= range.head || next <= after) return { items, next };
    after = next;
  }
}
