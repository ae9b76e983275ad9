import { type EventPage, type EventSchemaView, type EventsQuery, type EventView, routes } from '#libs/contract';
import { UsageError } from '../complaint';
import { flag, mapped, option, optionOr, repeated, rest } from '../input/inputs';
import { parseAtLeast, parseText } from '../input/values';
import type { Session } from '../session';
import { catchingSignals } from '../signals';
import { verb } from '../verb';
import { eventLine, eventTable, eventTypeTable } from './event-views';

type Filter = Pick<EventsQuery, 'type' | 'stream'>;

const WINDOW_GROWTH = 8;
const LARGEST_PAGE = 10_000;

const inFull = (type: string): string => type.replace(/^(drover\.)?/, 'drover.');

const parseTypes = (text: string): string[] => text.split(',').map(inFull);

export const events = verb({
  name: 'events',
  summary: "List the newest events in the cluster's log, or follow it",
  route: routes.listEvents,
  inputs: {
    after: option('--after <position>', 'Start after this position; 0 is the beginning', parseAtLeast(0)),
    limit: optionOr('50', '-n, --limit <n>', 'How many at most', parseAtLeast(1)),
    type: mapped(repeated('--type <types>', 'Only these types, with commas between', parseTypes), (all) => all?.flat()),
    stream: option('--stream <subject>', 'Only this subject, such as instance/ID', parseText),
    follow: flag('-f, --follow', 'Go on with new events until Ctrl-C. With --json, one event a line'),
  },
  examples: [
    'events',
    'events --type instance.held,host.down',
    'events --after 0 --limit 1000 --json',
    'events --follow',
  ],
  async run(session, { after, limit, follow, ...filter }) {
    const { position: head, generation } = await session.call(routes.getCluster);
    if (follow && after !== undefined) return followLog(session, [], { ...filter, after });
    if (follow) {
      const { items, next } = await newest(session, filter, head, limit);
      return followLog(session, items, { ...filter, after: next, generation });
    }
    const page =
      after === undefined
        ? await newest(session, filter, head, limit)
        : await readForward(session, filter, { after, head, limit });
    await session.showList(page, eventTable, 'No event matches.');
    if (after !== undefined && page.next < head && !session.globals.json) {
      session.terminal.note(`The log goes on: pass --after ${page.next}.`);
    }
  },
});

export const eventTypes = verb({
  name: 'event-types',
  summary: "List the types of event, or print the JSON Schema of one's data",
  route: routes.eventSchema,
  inputs: { type: rest('[type]', 'Such as instance.placed', parseText) },
  examples: ['event-types', 'event-types instance.placed', 'event-types --json'],
  async run(session, { type: [type] }) {
    const schema = await session.call(routes.eventSchema);
    if (type === undefined) session.show(schema, ({ oneOf }) => eventTypeTable(oneOf));
    else session.terminal.printJson(dataSchemaOf(schema, type));
  },
});

/** With the definitions that it refers to. */
function dataSchemaOf({ oneOf, $defs }: EventSchemaView, type: string): object {
  const found = oneOf.find(({ title }) => title === inFull(type));
  if (!found) throw new UsageError(`There is no type of event "${type}". "drover event-types" lists them.`);
  const data = $defs[found.properties.data.$ref.replace('#/$defs/', '')];
  const parts = Object.entries($defs).filter(([name]) => JSON.stringify(data).includes(`"#/$defs/${name}"`));
  const { title, description } = found;
  return { title, description, ...data, ...(parts.length > 0 && { $defs: Object.fromEntries(parts) }) };
}

async function followLog(session: Session, earlier: readonly EventView[], query: EventsQuery): Promise<void> {
  const { terminal, globals } = session;
  const print = (event: EventView): void => terminal.print([globals.json ? JSON.stringify(event) : eventLine(event)]);
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  const events = (await session.client()).follow(query, {
    signal: stopping.signal,
    onBreak: () => terminal.note('Lost the gateway. Trying again until it is back.'),
    onResume: () => terminal.note('The gateway is back.'),
  });
  // Its reader may leave, as `head` does.
  process.stdout.once('error', stop);
  await catchingSignals(stop, async () => {
    earlier.forEach(print);
    for await (const event of events) print(event);
  });
}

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
