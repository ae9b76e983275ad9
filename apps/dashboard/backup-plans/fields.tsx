// The fields that creating a plan and changing one have in common.
import type { ReactNode } from 'react';
import type { BackupPlanView, ChangeBackupPlanRequest } from '#libs/contract';
import { keepOf, parseKeep, parsePair } from '#libs/notation';
import { FlagField, LinesField, TextField, type Values } from '../parts/form';
import { useIsAdmin } from '../session/session';
import { StoreField } from '../stores/store-field';

type Props = Readonly<{ of?: BackupPlanView }>;

const WhenFields = ({ of }: Props): ReactNode => (
  <>
    <TextField
      name="schedule"
      label="Schedule"
      hint="As in cron: 0 2 * * * is 02:00 every day"
      defaultValue={of?.schedule ?? '0 2 * * *'}
      required
    />
    <TextField
      name="zone"
      label="Time zone"
      hint="Such as Europe/Paris"
      defaultValue={of?.zone ?? new Intl.DateTimeFormat().resolvedOptions().timeZone}
      required
    />
    <TextField
      name="keep"
      label="Keep"
      hint="Any of last, hourly, daily, weekly, monthly and yearly"
      defaultValue={keepOf(of?.keep ?? { daily: 7, weekly: 4, monthly: 6 })}
      required
    />
  </>
);

const CoverageFields = ({ of }: Props): ReactNode => (
  <>
    <TextField name="group" label="Group" hint="Covers only its members" defaultValue={of?.group ?? ''} />
    <LinesField
      name="labels"
      label="Labels"
      hint="One KEY=VALUE a line, and an instance needs them all. With no labels and no group, it covers the whole project"
      rows={2}
      defaultValue={Object.entries(of?.labels ?? {})
        .map((pair) => pair.join('='))
        .join('\n')}
    />
    {useIsAdmin() && <FlagField name="allProjects" label="Cover every project" defaultChecked={of?.allProjects} />}
  </>
);

export const PlanFields = ({ of }: Props): ReactNode => (
  <>
    <WhenFields of={of} />
    <StoreField name="store" label="Store" chosen={of?.store} />
    <StoreField name="copyTo" label="Copy to" hint="A second store, elsewhere" blank="No copy" chosen={of?.copyTo} />
    <TextField
      name="parallel"
      label="At once"
      type="number"
      hint="How many backups are made side by side"
      defaultValue={of?.parallel ?? 4}
      required
    />
    <CoverageFields of={of} />
    <FlagField
      name="bootTest"
      label="Boot test"
      hint="Boots each new backup with no network, and sees that its guest agent answers"
      defaultChecked={of?.bootTest}
    />
  </>
);

export const planIn = (values: Values): ChangeBackupPlanRequest & Readonly<{ schedule: string }> => ({
  schedule: values.text('schedule') ?? '',
  zone: values.text('zone'),
  keep: values.parsed('keep', parseKeep),
  store: values.text('store'),
  copyTo: values.text('copyTo') ?? null,
  parallel: values.number('parallel'),
  group: values.text('group') ?? null,
  labels: Object.fromEntries(values.list('labels', parsePair, /\n/) ?? []),
  allProjects: values.flag('allProjects'),
  bootTest: values.flag('bootTest'),
});
