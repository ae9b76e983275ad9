import type { ReactNode } from 'react';
import type { BackupView } from '#libs/contract';
import { backedUpOf, backupCondition, bytesOrNull, marks } from '#libs/notation';
import { backupPath, ScopedLink, StoreLink } from '../parts/links';
import { State, Time } from '../parts/marks';
import { byId, type Column, Table } from '../parts/table';
import { useScope } from '../shell/scope';

/** A copy or a scan lists a backup long after it was made. */
export const newestFirst = (backups: readonly BackupView[]): BackupView[] =>
  backups.toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at));

const notesOf = ({ bootTest }: BackupView): string => marks({ 'did not boot': !!bootTest?.error });

/** What is left goes to the name of what was backed up, by which a backup is chosen. */
const NAMED = { kind: 'minor', widthRem: 7 } as const;

const columnsFor = (isOfAll: boolean, isOfOne: boolean): readonly (Column<BackupView> | false)[] => [
  {
    title: 'Taken',
    cell: (backup) => (
      <ScopedLink path={backupPath(backup)}>
        <Time of={backup.at} />
      </ScopedLink>
    ),
    order: ({ at }) => Date.parse(at),
    kind: 'prose',
    widthRem: 11.5,
  },
  { title: 'Of', cell: backedUpOf, order: backedUpOf, kind: 'prose' },
  {
    title: 'State',
    cell: (backup) => <State is={backupCondition(backup)} note={notesOf(backup)} />,
    order: ({ state }) => state,
    kind: 'prose',
    widthRem: 7.5,
  },
  { title: 'Store', cell: ({ store }) => <StoreLink name={store} />, order: ({ store }) => store, ...NAMED },
  { title: 'Plan', cell: ({ plan }) => plan, order: ({ plan }) => plan ?? '', ...NAMED },
  isOfAll &&
    !isOfOne && { title: 'Project', cell: ({ project }) => project, order: ({ project }) => project ?? '', ...NAMED },
  {
    title: 'Size',
    cell: ({ sizeBytes }) => bytesOrNull(sizeBytes),
    order: ({ sizeBytes }) => sizeBytes ?? 0,
    kind: 'minor figure',
    widthRem: 7,
  },
  isOfOne && {
    title: 'Added',
    cell: ({ storedBytes }) => bytesOrNull(storedBytes),
    order: ({ storedBytes }) => storedBytes ?? 0,
    kind: 'minor figure',
    widthRem: 7,
  },
];

type Props = Readonly<{ backups: readonly BackupView[]; isOfOne?: boolean; children?: ReactNode }>;

export function BackupTable({ backups, isOfOne = false, children }: Props): ReactNode {
  const columns = columnsFor(useScope().project === undefined, isOfOne);
  return (
    <Table label="Backups" rows={backups} columns={columns} keyOf={byId}>
      {children}
    </Table>
  );
}
