import type { ReactNode } from 'react';
import { type BlockedView, type DrainView, type HostView, routes } from '#libs/contract';
import { drainTally, drainTone, hostCaveats, hostCondition, mebibytes } from '#libs/notation';
import { InstanceTable } from '../instances/instance-table';
import { useCall, useInventory } from '../live/reads';
import { InstanceLink, ScopedLink } from '../parts/links';
import { Progress, State, tagsOf, Time } from '../parts/marks';
import { Empty, Facts, Loaded, Notice, Page, Section } from '../parts/page';
import { type Column, Table } from '../parts/table';
import { type Address, useScope } from '../shell/scope';
import { HostActions } from './actions';
import { CoreLoad, MemoryLoad } from './load';

const DRAINS = { draining: 'Draining', blocked: 'The drain is blocked', drained: 'Drained' } as const;

const BLOCKED_COLUMNS: readonly Column<BlockedView>[] = [
  { title: 'Cannot move', cell: (row) => <InstanceLink to={{ ...row, name: row.instance }} />, widthRem: 12 },
  { title: 'Why', cell: ({ reason }) => reason, kind: 'prose' },
];

function Drain({ drain }: Readonly<{ drain: DrainView }>): ReactNode {
  const { state, total, remaining, blocked } = drain;
  const gone = Math.max(0, total - remaining);
  // Two instances may have one name.
  const keyOf = (row: BlockedView): string => String(blocked.indexOf(row));
  return (
    <>
      <Progress label="Drain" value={total === 0 ? 1 : gone} of={total || 1} tone={drainTone(drain)}>
        <strong>{DRAINS[state]}</strong>
        <span className="quiet">{drainTally(drain)}</span>
      </Progress>
      <Table label="What cannot move" rows={blocked} columns={BLOCKED_COLUMNS} keyOf={keyOf} />
    </>
  );
}

const factsOf = (host: HostView): Record<string, ReactNode> => ({
  Memory: host.memoryMiB > 0 && <MemoryLoad host={host} />,
  Cores: host.cores > 0 && <CoreLoad host={host} />,
  'Disk free': host.diskFreeMiB !== null && mebibytes(host.diskFreeMiB),
  'Shared storage free': host.sharedFreeMiB !== null && mebibytes(host.sharedFreeMiB),
  Accelerator: host.accelerator,
  Features: host.features.join(', '),
  Bridges: host.bridges.join(', '),
  Roles: host.roles.join(', '),
  'Reserved for': host.projects && (host.projects.join(', ') || 'no project'),
  'CPU pool': host.cpuPool,
  Labels: tagsOf(host.labels),
  Version: host.version,
  Registered: <Time of={host.createdAt} />,
});

function Guests({ host }: Readonly<{ host: HostView }>): ReactNode {
  const { project } = useScope();
  return (
    <Section title={project === undefined ? 'On this host' : `On this host, of the project ${project}`}>
      <Loaded read={useInventory()}>
        {(all) => (
          <InstanceTable instances={all.filter((instance) => instance.host === host.name)} isOfOneHost>
            <Empty title="Nothing runs here" />
          </InstanceTable>
        )}
      </Loaded>
    </Section>
  );
}

export function HostPage({ address }: Readonly<{ address: Address }>): ReactNode {
  return (
    <Loaded read={useCall(routes.getHost, address)}>
      {(host) => (
        <Page
          title={host.name}
          above={<ScopedLink path="/hosts">All hosts</ScopedLink>}
          beside={<State is={hostCondition(host)} note={hostCaveats(host)} />}
          actions={<HostActions host={host} />}
        >
          {host.state === 'new' && (
            <Notice tone="busy">
              No agent has reported for it yet. <code>drover host join-token {host.name}</code> prints the command to
              run on it.
            </Notice>
          )}
          {host.fence !== null && <Notice tone="bad">{host.fence}</Notice>}
          {host.storageFault !== null && <Notice tone="bad">It cannot use shared disks: {host.storageFault}</Notice>}
          {host.fencingFault !== null && <Notice tone="busy">It takes no ha instances: {host.fencingFault}</Notice>}
          {host.drain && <Drain drain={host.drain} />}
          <Facts facts={factsOf(host)} />
          <Guests host={host} />
        </Page>
      )}
    </Loaded>
  );
}
