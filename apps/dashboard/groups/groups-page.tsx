import type { ReactNode } from 'react';
import { type GroupView, routes } from '#libs/contract';
import { groupCondition } from '#libs/notation';
import { everyItem, useInScope } from '../live/reads';
import { useOffers } from '../parts/action';
import { GroupLink } from '../parts/links';
import { count, State } from '../parts/marks';
import { Empty, Loaded, Page } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { useScope } from '../shell/scope';

export const healthOf = ({ members, size }: GroupView): string => `${count(members.healthy)} of ${count(size)}`;

const columnsFor = (isOfAll: boolean): readonly (Column<GroupView> | false)[] => [
  { title: 'Name', cell: (group) => <GroupLink to={group} />, order: ({ name }) => name },
  {
    title: 'State',
    cell: (group) => <State is={groupCondition(group)} />,
    order: (group) => groupCondition(group).text,
  },
  { title: 'Healthy', cell: healthOf, kind: 'figure' },
  { title: 'Revision', cell: ({ revision }) => revision, kind: 'minor figure', widthRem: 7 },
  isOfAll && { title: 'Project', cell: ({ project }) => project, order: ({ project }) => project, kind: 'minor' },
  { title: 'Waits for', cell: ({ reason }) => reason, kind: 'minor prose', widthRem: 22 },
];

export function GroupsPage(): ReactNode {
  const { project } = useScope();
  const mayCommit = useOffers()(routes.commitGroup);
  const read = useInScope('groups', (client, query, signal) =>
    everyItem(client, routes.listGroups, { query: { ...query, instances: false }, signal }),
  );
  return (
    <Page title="Groups">
      <Loaded read={read}>
        {(groups) => (
          <Table label="Groups" rows={groups} columns={columnsFor(project === undefined)} keyOf={byId}>
            <Empty title="No groups" command={mayCommit && 'drover group commit examples/groups/web.yaml'}>
              A group keeps a number of like instances healthy, and replaces them in turn when its spec changes.
            </Empty>
          </Table>
        )}
      </Loaded>
    </Page>
  );
}
