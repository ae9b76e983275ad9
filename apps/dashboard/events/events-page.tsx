import { type ReactNode, useRef, useState } from 'react';
import { type BrowserClient, newestEvents } from '#libs/client/browser';
import { type EventPage, type EventView, routes } from '#libs/contract';
import { detailsOf, nameIn, shortType } from '#libs/notation';
import { findMoment, type Read, useCall, useRead } from '../live/reads';
import { Report } from '../parts/dialog';
import { ChoiceFilter } from '../parts/filters';
import { InstanceLink } from '../parts/links';
import { Time } from '../parts/marks';
import { Empty, Loaded, Output, Page } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { useMay } from '../session/session';
import { useScope, useSearch } from '../shell/scope';

const STEP = 100;
const SCHEMA_REFRESH_MS = 3_600_000;

/** Each time that it is asked again, it reads only what the log has gained. */
function useNewest(type: string | undefined, limit: number): Read<EventPage> {
  const { project, at } = useScope();
  const key = ['events', project, type, limit];
  const known = useRef<Readonly<{ of: string; page: EventPage }>>(undefined);

  async function read(client: BrowserClient): Promise<EventPage> {
    const end = (await findMoment(client, at))?.position;
    const { position, generation } = await client.call(routes.getCluster);
    const of = JSON.stringify([generation, key, end]);
    const { items, next: after } = known.current?.of === of ? known.current.page : { items: [], next: 0 };
    const filter = { project, type: type === undefined ? undefined : [type] };
    const newer = await newestEvents(client, filter, { after, head: end ?? position, limit });
    known.current = { of, page: { items: [...items, ...newer.items].slice(-limit), next: newer.next } };
    return known.current.page;
  }

  return useRead(key, read, { at, isShared: true });
}

function Subject({ event }: Readonly<{ event: EventView }>): ReactNode {
  const [kind, id] = event.subject.split('/');
  const { project } = event.data;
  const name = nameIn(event);
  const hasPage = useMay()(routes.getInstance) && kind === 'instance' && typeof project === 'string';
  return hasPage ? <InstanceLink to={{ project, name, id }} /> : name;
}

function Log({ events }: Readonly<{ events: readonly EventView[] }>): ReactNode {
  const [opened, setOpened] = useState<EventView>();
  const columns: readonly Column<EventView>[] = [
    { title: 'Position', cell: ({ id }) => <span className="quiet">{id}</span>, kind: 'minor figure', widthRem: 6 },
    { title: 'Time', cell: ({ time }) => <Time of={time} />, kind: 'minor', widthRem: 12 },
    {
      title: 'Event',
      cell: (event) => (
        <button className="plain" onClick={() => setOpened(event)}>
          {shortType(event.type)}
        </button>
      ),
      widthRem: 13,
    },
    { title: 'Subject', cell: (event) => <Subject event={event} />, widthRem: 9 },
    { title: 'By', cell: ({ actor }) => actor, kind: 'minor', widthRem: 8.5 },
    { title: 'Details', cell: detailsOf, kind: 'minor' },
  ];
  return (
    <>
      <Table label="Events" rows={events.toReversed()} columns={columns} keyOf={byId}>
        <Empty title="No such event">New ones appear here as they happen.</Empty>
      </Table>
      {opened && (
        <Report title={`Event ${opened.id}`} isWide onClose={() => setOpened(undefined)}>
          <Output label="The whole event">{JSON.stringify(opened, null, 2)}</Output>
        </Report>
      )}
    </>
  );
}

export function EventsPage(): ReactNode {
  const [get] = useSearch();
  const [limit, setLimit] = useState(STEP);
  const types = useCall(routes.eventSchema, {}, SCHEMA_REFRESH_MS).data?.oneOf.map(({ title }) => title) ?? [];
  const choices = [['', 'Every type'] as const, ...types.sort().map((type) => [type, shortType(type)] as const)];
  return (
    <Page title="Events" actions={<ChoiceFilter name="type" label="Type" choices={choices} />}>
      <Loaded read={useNewest(get('type'), limit)}>
        {({ items }) => (
          <>
            <Log events={items} />
            {items.length === limit && (
              <div className="buttons">
                <button onClick={() => setLimit(2 * limit)}>Show older</button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
