import type { ReactNode } from 'react';
import { type BackupPlanView, routes } from '#libs/contract';
import { Action } from '../parts/action';
import { TextField } from '../parts/form';
import { planPath } from '../parts/links';
import { useIsAdmin } from '../session/session';
import { addressOf, useScope } from '../shell/scope';
import { PlanFields, planIn } from './fields';

export function CreatePlan(): ReactNode {
  const { project = 'default' } = useScope();
  return (
    <Action
      route={routes.createBackupPlan}
      label="Create plan"
      look="primary"
      question={`Create a backup plan in the project ${project}`}
      isWide
      request={(values) => ({ query: { project }, body: { name: values.text('name') ?? '', ...planIn(values) } })}
      leavesFor={planPath}
    >
      <div className="fields">
        <TextField name="name" label="Name" required />
        <PlanFields />
      </div>
    </Action>
  );
}

export function PlanActions({ plan }: Readonly<{ plan: BackupPlanView }>): ReactNode {
  const { name, paused, allProjects } = plan;
  const address = addressOf(plan);
  if (!useIsAdmin() && allProjects) return null;
  return (
    <>
      <Action
        route={routes.runBackupPlan}
        label="Run now"
        look="primary"
        question={`Run ${name} now?`}
        effect="It backs up all that it covers. As after any run, its older backups that it need not keep are deleted."
        request={() => address}
      />
      <Action
        route={routes.changeBackupPlan}
        label={paused ? 'Resume' : 'Pause'}
        request={() => ({ ...address, body: { paused: !paused } })}
      />
      <Action
        route={routes.changeBackupPlan}
        label="Change"
        question={`Change ${name}`}
        effect="If it is to keep fewer backups, its next run deletes the others for good."
        isWide
        request={(values) => ({ ...address, body: values.onlyTouched(planIn(values)) })}
      >
        <div className="fields">
          <PlanFields of={plan} />
        </div>
      </Action>
      <Action
        route={routes.deleteBackupPlan}
        label="Delete"
        look="destructive"
        question={`Delete the plan ${name}?`}
        effect="It makes no more backups. Those that it has made stay until you delete them."
        request={() => address}
        leavesFor="/backup-plans"
      />
    </>
  );
}
