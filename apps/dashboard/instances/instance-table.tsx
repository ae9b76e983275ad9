import type { ReactNode } from 'react';
import type { InventoryRow } from '#libs/contract';
import { instanceCondition, mebibytes } from '#libs/notation';
import { GroupLink, HostLink, InstanceLink } from '../parts/links';
import { State, Tags } from '../parts/marks';
import { byId, type Column, Table } from '../parts/table';
import { useScope } from '../shell/scope';

export const INSTANCE_COLUMNS = {
  name: { title: 'Name', cell: (row) => <InstanceLink to={row} />, order: (row) => row.name },
  state: {
    title: 'State',
    cell: (row) => <State is={instanceCondition(row)} note={row.driver === 'sim' ? 'simulated' : undefined} />,
    order: (row) => row.state,
    widthRem: 12,
  },
  host: { title: 'Host', cell: ({ host }) => host && <HostLink name={host} />, order: (row) => row.host ?? '' },
  project: { title: 'Project', cell: (row) => row.project, order: (row) => row.project, kind: 'minor', widthRem: 8 },
  cores: { title: 'Cores', cell: (row) => row.cores, order: (row) => row.cores, kind: 'minor figure', widthRem: 5.5 },
  memory: {
    title: 'Memory',
    cell: (row) => mebibytes(row.memoryMiB),
    order: (row) => row.memoryMiB,
    kind: 'minor figure',
    widthRem: 7,
  },
  group: {
    title: 'Group',
    cell: ({ group, project }) => group && <GroupLink to={{ project, name: group }} />,
    order: (row) => row.group ?? '',
    kind: 'minor',
    widthRem: 8,
  },
  labels: { title: 'Labels', cell: (row) => <Tags of={row.labels} />, kind: 'minor' },
} satisfies Record<string, Column<InventoryRow>>;

type Props = Readonly<{ instances: readonly InventoryRow[]; isOfOneHost?: boolean; children?: ReactNode }>;

export function InstanceTable({ instances, isOfOneHost, children }: Props): ReactNode {
  const { name, state, host, project, cores, memory, group, labels } = INSTANCE_COLUMNS;
  const isOfAll = useScope().project === undefined;
  const columns = [name, state, !isOfOneHost && host, isOfAll && project, cores, memory, group, labels];
  return (
    <Table label="Instances" rows={instances} columns={columns} keyOf={byId}>
      {children}
    </Table>
  );
}
