import type { ReactNode } from 'react';
import { type PoolHostView, type PoolView, routes } from '#libs/contract';
import { poolKindOf } from '#libs/notation';
import { useCall } from '../live/reads';
import { HostLink, ScopedLink } from '../parts/links';
import { tagsOf, Time } from '../parts/marks';
import { Empty, Facts, Loaded, Page, Section } from '../parts/page';
import { type Column, Table } from '../parts/table';
import type { Address } from '../shell/scope';
import { PoolActions } from './actions';
import { Faults } from './faults';
import { reservedOf, roomOf, spaceColumns, usedOf } from './space';
import { UnownedDisks } from './unowned';

const columnsFor = ({ overcommit }: PoolView): readonly Column<PoolHostView>[] => [
  { title: 'Host', cell: ({ host }) => <HostLink name={host} />, order: ({ host }) => host },
  ...spaceColumns<PoolHostView>(() => overcommit),
];

function Shown({ pool }: Readonly<{ pool: PoolView }>): ReactNode {
  const { name, byHost } = pool;
  const facts = {
    Kind: poolKindOf(pool),
    Used: usedOf(pool),
    Reserved: reservedOf(pool, pool.overcommit),
    'Largest new volume': roomOf(pool),
    Overcommit: pool.overcommit,
    Options: tagsOf(pool.options ?? {}),
    Hosts: byHost && (pool.hosts?.join(', ') ?? 'all'),
    Volumes: (
      <ScopedLink path="/volumes" params={{ pool: name }}>
        List them
      </ScopedLink>
    ),
    Created: <Time of={pool.createdAt} />,
  };
  return (
    <Page title={name} above={<ScopedLink path="/pools">All pools</ScopedLink>} actions={<PoolActions pool={pool} />}>
      <Faults pool={pool} />
      <Facts facts={facts} />
      {byHost && (
        <Section title="On each host">
          <Table label="Hosts" rows={byHost} columns={columnsFor(pool)} keyOf={({ host }) => host}>
            <Empty title="No host that is up has it" />
          </Table>
        </Section>
      )}
      <UnownedDisks pool={pool} />
    </Page>
  );
}

export const PoolPage = ({ address: { ref, query } }: Readonly<{ address: Address }>): ReactNode => (
  <Loaded read={useCall(routes.getPool, { ref, query: { at: query.at } })}>
    {(pool) => <Shown key={pool.id} pool={pool} />}
  </Loaded>
);
