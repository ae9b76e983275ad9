import type { ReactNode } from 'react';
import { type PoolView, routes } from '#libs/contract';
import { poolKindOf } from '#libs/notation';
import { useList } from '../live/reads';
import { PoolLink } from '../parts/links';
import { Loaded, Page } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { useScope } from '../shell/scope';
import { DefinePool } from './actions';
import { Faults } from './faults';
import { spaceColumns } from './space';

const COLUMNS: readonly Column<PoolView>[] = [
  { title: 'Name', cell: ({ name }) => <PoolLink name={name} />, order: ({ name }) => name },
  { title: 'Kind', cell: poolKindOf, order: poolKindOf },
  ...spaceColumns<PoolView>(({ overcommit }) => overcommit),
];

export const PoolsPage = (): ReactNode => (
  <Page title="Pools" actions={<DefinePool />}>
    <Loaded read={useList(routes.listPools, { at: useScope().at })}>
      {(pools) => (
        <>
          {pools.map((pool) => (
            <Faults key={pool.id} pool={pool} />
          ))}
          <Table label="Pools" rows={pools} columns={COLUMNS} keyOf={byId} />
        </>
      )}
    </Loaded>
  </Page>
);
