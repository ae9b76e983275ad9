import { eventsAfter, newestEvents } from '#libs/client';
import { type EventSchemaView, type EventsQuery, type EventView, routes } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { catchingSignals, type Session, verb } from '../core';
import { flag, option, optionalArgument, optionOr, repeated } from '../core/input';
import { parseAtLeast, parseText } from '../core/input/values';
import { eventLine, eventTable, eventTypeTable } from './views';

const inFull = (type: string): string => type.replace(/^(drover\.)?/, 'drover.');

const parseTypes = (text: string): string[] => text.split(',').map(inFull);

export const events = verb({
  name: 'events',
  summary: "List or follow the cluster's events",
  route: routes.listEvents,
  inputs: {
    after: option('--after <position>', 'Start after this log position. Use 0 for the beginning', parseAtLeast(0)),
    limit: optionOr('50', '-n, --limit <n>', 'Show at most this many', parseAtLeast(1)),
    type: repeated('--type <types>', 'Show only these types, such as instance.held,host.down', parseTypes),
    stream: option('--stream <subject>', 'Show only the events of one object, such as instance/ID', parseText),
    follow: flag('-f, --follow', 'Keep printing new events until Ctrl-C. With --json, each is one line'),
  },
  examples: [
    'events',
    'events --type instance.held,host.down',
    'events --after 0 --limit 1000 --json',
    'events --follow',
  ],
  async run(session, { after, limit, follow, type, stream }) {
    const filter = { type: type?.flat(), stream };
    const client = await session.client();
    const { position: head, generation } = await client.call(routes.getCluster);
    if (follow && after !== undefined) return followLog(session, [], { ...filter, after });
    const read = after === undefined ? newestEvents : eventsAfter;
    const page = await read(client, filter, { after: after ?? 0, head, limit });
    if (follow) return followLog(session, page.items, { ...filter, after: page.next, generation });
    await session.showList(page, eventTable, 'No event matches.');
    if (after !== undefined && page.next < head) session.remark(`The log goes on: pass --after ${page.next}.`);
  },
});

export const eventTypes = verb({
  name: 'event-types',
  summary: 'List the types of event',
  details: 'Name a type to print the JSON Schema of its data.',
  route: routes.eventSchema,
  inputs: { type: optionalArgument('[type]', 'A type of event, such as instance.placed', parseText) },
  examples: ['event-types', 'event-types instance.placed', 'event-types --json'],
  async run(session, { type }) {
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
