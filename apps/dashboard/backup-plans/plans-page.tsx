import type { ReactNode } from 'react';
import { type BackupPlanView, routes } from '#libs/contract';
import { planCondition, planScopeOf, scheduleOf } from '#libs/notation';
import { BackupsSection } from '../backups/section';
import { everyItem, useInScope } from '../live/reads';
import { useOffers } from '../parts/action';
import { planPath, ScopedLink, StoreLink } from '../parts/links';
import { State, Time } from '../parts/marks';
import { Empty, Loaded } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { useScope } from '../shell/scope';
import { CreatePlan } from './actions';

const EXAMPLE = "drover backup-plan create nightly --schedule '0 2 * * *'";

const columnsFor = (isOfAll: boolean): readonly (Column<BackupPlanView> | false)[] => [
  {
    title: 'Name',
    cell: (plan) => <ScopedLink path={planPath(plan)}>{plan.name}</ScopedLink>,
    order: ({ name }) => name,
    kind: 'prose',
  },
  { title: 'State', cell: (plan) => <State is={planCondition(plan)} />, widthRem: 7.5 },
  { title: 'Covers', cell: planScopeOf, kind: 'minor prose' },
  { title: 'Schedule', cell: scheduleOf, kind: 'minor' },
  {
    title: 'Store',
    cell: ({ store }) => <StoreLink name={store} />,
    order: ({ store }) => store,
    kind: 'minor',
    widthRem: 6.5,
  },
  isOfAll && {
    title: 'Project',
    cell: ({ project }) => project,
    order: ({ project }) => project,
    kind: 'minor',
    widthRem: 6.5,
  },
  {
    title: 'Next run',
    cell: ({ nextRunAt }) => nextRunAt && <Time of={nextRunAt} />,
    order: ({ nextRunAt }) => nextRunAt ?? 'never',
    kind: 'prose',
    widthRem: 11.5,
  },
];

export function PlansPage(): ReactNode {
  const { project } = useScope();
  const mayCreate = useOffers()(routes.createBackupPlan);
  const read = useInScope('backup plans', (client, query, signal) =>
    everyItem(client, routes.listBackupPlans, { query, signal }),
  );
  return (
    <BackupsSection title="Backup plans" actions={<CreatePlan />}>
      <Loaded read={read}>
        {(plans) => (
          <Table label="Plans" rows={plans} columns={columnsFor(project === undefined)} keyOf={byId}>
            <Empty title="No plans" command={mayCreate && EXAMPLE}>
              A plan makes backups on a schedule, and deletes those that it need not keep.
            </Empty>
          </Table>
        )}
      </Loaded>
    </BackupsSection>
  );
}
