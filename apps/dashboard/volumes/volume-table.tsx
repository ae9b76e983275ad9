import type { ReactNode } from 'react';
import type { VolumeView } from '#libs/contract';
import { sizeOf, volumeCondition, volumeOptionsOf } from '#libs/notation';
import { HostLink, InstanceLink, PoolLink, ScopedLink, volumePath } from '../parts/links';
import { State } from '../parts/marks';
import { byId, type Column, Table } from '../parts/table';
import { useScope } from '../shell/scope';

export const ownerOf = ({ instance, project }: VolumeView): ReactNode =>
  instance && <InstanceLink to={{ project, name: instance }} />;

const columnsFor = (isOfAll: boolean, isOfOne: boolean): readonly (Column<VolumeView> | false)[] => [
  {
    title: 'Name',
    cell: (volume) => <ScopedLink path={volumePath(volume)}>{volume.name}</ScopedLink>,
    order: ({ name }) => name,
  },
  {
    title: 'State',
    cell: (volume) => <State is={volumeCondition(volume)} note={volumeOptionsOf(volume)} />,
    order: ({ state }) => state,
  },
  { title: 'Size', cell: sizeOf, order: ({ sizeMiB }) => sizeMiB ?? 0, kind: 'figure', widthRem: 7 },
  { title: 'Pool', cell: ({ pool }) => <PoolLink name={pool} />, order: ({ pool }) => pool, kind: 'minor' },
  {
    title: 'Host',
    cell: ({ host }) => host && <HostLink name={host} />,
    order: ({ host }) => host ?? '',
    kind: 'minor',
  },
  isOfOne
    ? { title: 'In the guest', cell: ({ shortName }) => shortName, kind: 'minor' }
    : { title: 'Instance', cell: ownerOf, order: ({ instance }) => instance ?? '', kind: 'minor' },
  isOfAll &&
    !isOfOne && { title: 'Project', cell: ({ project }) => project, order: ({ project }) => project, kind: 'minor' },
];

type Props = Readonly<{ volumes: readonly VolumeView[]; isOfOneInstance?: boolean; children?: ReactNode }>;

export function VolumeTable({ volumes, isOfOneInstance = false, children }: Props): ReactNode {
  const columns = columnsFor(useScope().project === undefined, isOfOneInstance);
  return (
    <Table label="Volumes" rows={volumes} columns={columns} keyOf={byId}>
      {children}
    </Table>
  );
}
