import type { ReactNode } from 'react';
import { type BackupPlanView, routes } from '#libs/contract';
import { keepOf, marks, planCondition, planScopeOf } from '#libs/notation';
import { BackupTable, newestFirst } from '../backups/backup-table';
import { useCall, useList } from '../live/reads';
import { ScopedLink, StoreLink } from '../parts/links';
import { count, State, Time, TimeOrNever } from '../parts/marks';
import { Empty, Facts, Loaded, Page, Section } from '../parts/page';
import { useIsAdmin } from '../session/session';
import { type Address, useScope } from '../shell/scope';
import { PlanActions } from './actions';

type Props = Readonly<{ plan: BackupPlanView }>;

function Made({ plan: { id, project, allProjects } }: Props): ReactNode {
  const scope = useIsAdmin() && allProjects ? { allProjects } : { project };
  return (
    <Section title="Its backups">
      <Loaded read={useList(routes.listBackups, { ...scope, plan: id, at: useScope().at })}>
        {(backups) => (
          <BackupTable backups={newestFirst(backups)}>
            <Empty title="No backups" />
          </BackupTable>
        )}
      </Loaded>
    </Section>
  );
}

function Shown({ plan }: Props): ReactNode {
  const { copyTo, nextRunAt, underWay } = plan;
  const facts = {
    Covers: planScopeOf(plan),
    'Instances and volumes': count(plan.covers),
    Schedule: <code>{plan.schedule}</code>,
    'Time zone': plan.zone,
    Keeps: keepOf(plan.keep).replaceAll(',', ', '),
    Store: <StoreLink name={plan.store} />,
    'Copies to': copyTo && <StoreLink name={copyTo} />,
    'Last run': <TimeOrNever of={plan.lastRunAt} />,
    'Next run': nextRunAt && <Time of={nextRunAt} />,
    'Under way': underWay > 0 && count(underWay),
    'At once': plan.parallel,
    Settings: marks({ 'boot test': plan.bootTest }),
    Project: plan.project,
    Created: <Time of={plan.createdAt} />,
  };
  return (
    <Page
      title={plan.name}
      above={<ScopedLink path="/backup-plans">All plans</ScopedLink>}
      beside={<State is={planCondition(plan)} />}
      actions={<PlanActions plan={plan} />}
    >
      <Facts facts={facts} />
      <Made plan={plan} />
    </Page>
  );
}

export const PlanPage = ({ address }: Readonly<{ address: Address }>): ReactNode => (
  <Loaded read={useCall(routes.getBackupPlan, address)}>{(plan) => <Shown key={plan.id} plan={plan} />}</Loaded>
);
