import type { ReactNode } from 'react';
import type { HostView } from '#libs/contract';
import { hostCaveats, hostCondition, HOST_TONES, mebibytes } from '#libs/notation';
import { useHosts } from '../live/reads';
import { Filtered } from '../parts/filters';
import { HostLink } from '../parts/links';
import { count, State, Tags } from '../parts/marks';
import { Empty, Loaded, Page } from '../parts/page';
import { type Search } from '../parts/search';
import { byId, type Column, Table } from '../parts/table';
import { useSearch } from '../shell/scope';
import { ForecastPage } from './forecast-page';
import { CoreLoad, coresOf, MemoryLoad } from './load';

const SEARCH: Search<HostView> = {
  noun: 'host',
  hint: 'Search by name, role or label',
  states: Object.keys(HOST_TONES),
  textsOf: (host) => [host.name, hostCaveats(host), host.cpuPool, ...host.roles],
};

const COLUMNS: readonly Column<HostView>[] = [
  { title: 'Name', cell: ({ name }) => <HostLink name={name} />, order: ({ name }) => name },
  {
    title: 'State',
    cell: (host) => <State is={hostCondition(host)} note={hostCaveats(host)} />,
    order: ({ state }) => state,
  },
  {
    title: 'Instances',
    cell: (host) => count(host.instances),
    order: (host) => host.instances,
    kind: 'figure',
    widthRem: 7,
  },
  {
    title: 'Memory',
    cell: (host) => <MemoryLoad host={host} />,
    order: (host) => host.usedMemoryMiB / (host.memoryMiB || 1),
    kind: 'minor',
    widthRem: 16,
  },
  {
    title: 'Cores',
    cell: (host) => <CoreLoad host={host} />,
    order: (host) => host.usedCores / (coresOf(host) || 1),
    kind: 'minor',
    widthRem: 11.5,
  },
  {
    title: 'Disk free',
    cell: ({ diskFreeMiB }) => diskFreeMiB !== null && mebibytes(diskFreeMiB),
    order: ({ diskFreeMiB }) => diskFreeMiB ?? 0,
    kind: 'minor figure',
    widthRem: 7,
  },
  { title: 'Labels', cell: ({ labels }) => <Tags of={labels} />, kind: 'minor' },
];

export const NoHosts = (): ReactNode => (
  <Empty title="No hosts" command="drover host add NAME">
    A host is a Linux machine that runs guests. This registers one, and says what to run on it:
  </Empty>
);

function Found({ hosts }: Readonly<{ hosts: readonly HostView[] }>): ReactNode {
  if (hosts.length === 0) return <NoHosts />;
  return (
    <Filtered search={SEARCH} among={hosts}>
      {(found) => <Table label="Hosts" rows={found} columns={COLUMNS} keyOf={byId} />}
    </Filtered>
  );
}

export function HostsPage(): ReactNode {
  const [get] = useSearch();
  const read = useHosts();
  const dead = get('dies')?.split(',');
  if (dead) return <Loaded read={read}>{(hosts) => <ForecastPage hosts={hosts} dead={dead} />}</Loaded>;
  return (
    <Page title="Hosts">
      <Loaded read={read}>{(hosts) => <Found hosts={hosts} />}</Loaded>
    </Page>
  );
}
