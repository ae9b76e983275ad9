import { Download } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { addSpan, readSpan, routes, type UsageItem, type UsageSeriesView, type UsageView, Zone } from '#libs/contract';
import { formatFor } from '#libs/notation';
import { findMoment, useRead } from '../live/reads';
import { ChoiceFilter } from '../parts/filters';
import { localTime, Time } from '../parts/marks';
import { Empty, Loaded, Notice, Page, Section } from '../parts/page';
import { messageOf } from '../parts/refusal';
import { saveFile } from '../parts/save-file';
import { byId, type Column, Table } from '../parts/table';
import { useSession } from '../session/session';
import { useScope, useSearch } from '../shell/scope';
import { Chart } from './chart';
import { labelsOf, type Measure, MOST_SERIES, seriesOf } from './series';

const HOUR_SECONDS = 3600;
/** Usage grows with the clock, and no event says so. */
const REFRESH_MS = 5000;

/** The page shows times in the browser's zone, so its days are that zone's. */
const ZONE = Zone.read(Intl.DateTimeFormat().resolvedOptions().timeZone) ?? Zone.UTC;

const PERIODS = [
  ['1h', 'The last hour'],
  ['', 'The last 24 hours'],
  ['7d', 'The last 7 days'],
  ['30d', 'The last 30 days'],
  ['365d', 'The last year'],
] as const;

const measuresIn = (currency: string): Readonly<Record<string, Measure>> => ({
  'Core-hours': ({ coreSeconds }) => coreSeconds / HOUR_SECONDS,
  'GiB-hours': ({ memoryMiBSeconds }) => memoryMiBSeconds / 1024 / HOUR_SECONDS,
  [`Cost (${currency})`]: ({ cost }) => Number(cost),
});

/** It is of the very period that is on screen. */
function DownloadButton({ usage: { from, to } }: Readonly<{ usage: UsageView }>): ReactNode {
  const { client } = useSession();
  const { project } = useScope();
  const [fault, setFault] = useState<string>();

  async function download(): Promise<void> {
    const csv = await client.text(routes.getUsage, { query: { from, to, project, by: 'project', format: 'csv' } });
    const name = `drover-usage-${localTime(from).slice(0, 10)}-to-${localTime(to).slice(0, 10)}.csv`;
    saveFile(new File([csv], name, { type: 'text/csv' }));
    setFault(undefined);
  }

  return (
    <>
      {fault && <Notice tone="bad">{fault}</Notice>}
      <button onClick={() => void download().catch((error: unknown) => setFault(messageOf(error)))}>
        <Download />
        Download CSV
      </button>
    </>
  );
}

function Shown({ usage, series }: Readonly<{ usage: UsageView; series: UsageSeriesView }>): ReactNode {
  const { items, total, currency, from, to } = usage;
  if (items.length === 0)
    return <Empty title="Nothing was used in this period">An instance counts from the moment that it runs.</Empty>;
  const measures = Object.entries(measuresIn(currency));
  const charted = measures.filter(([, measure]) => measure(total) > 0);
  const labelOf = labelsOf(items);
  const columns: readonly Column<UsageItem>[] = [
    { title: 'Project', cell: labelOf, order: labelOf },
    ...measures.map(([title, measure]): Column<UsageItem> => {
      const write = formatFor(measure(total));
      return { title, cell: (item) => write(measure(item)), order: measure, kind: 'figure' };
    }),
  ];
  const period = (
    <span className="quiet">
      <Time of={from} /> to <Time of={to} />
    </span>
  );
  return (
    <>
      <div className="charts">
        {charted.map(([title, measure]) => (
          <Chart key={title} title={title} series={seriesOf(series, measure)} stepSeconds={series.stepSeconds} />
        ))}
      </div>
      <Section title="By project" beside={period}>
        <Table label="Usage by project" rows={items} columns={columns} keyOf={byId} />
      </Section>
    </>
  );
}

export default function UsagePage(): ReactNode {
  const { project, at } = useScope();
  const [get] = useSearch();
  const last = get('last') ?? '24h';
  const read = useRead(
    ['usage', project, last],
    async (client, signal) => {
      const span = readSpan(last);
      if (!span?.ms) throw new Error(`"${last}" is no period. Choose one above.`);
      const to = (await findMoment(client, at, signal))?.time;
      const from = new Date(addSpan(to === undefined ? Date.now() : Date.parse(to), span, -1, ZONE)).toISOString();
      const query = { project, from, to, zone: ZONE.name };
      const series = await client.call(routes.getUsageSeries, { query: { ...query, limit: MOST_SERIES }, signal });
      return { series, usage: await client.call(routes.getUsage, { query, signal }) };
    },
    { at, everyMs: at === undefined ? REFRESH_MS : undefined },
  );
  const actions = (
    <>
      <ChoiceFilter name="last" label="Period" choices={PERIODS} />
      {read.data && <DownloadButton usage={read.data.usage} />}
    </>
  );
  return (
    <Page title="Usage" actions={actions}>
      <Loaded read={read}>{(data) => <Shown {...data} />}</Loaded>
    </Page>
  );
}
