import type { ReactNode } from 'react';
import type { CallOptions } from '#libs/client/browser';
import { type BackupView, routes } from '#libs/contract';
import { backedUpOf } from '#libs/notation';
import { Action } from '../parts/action';
import { FlagField, TextField, type Values } from '../parts/form';
import { restoredPath } from '../parts/links';
import { localTime } from '../parts/marks';
import { addressOf } from '../shell/scope';
import { TrashTerms } from '../trash/terms';
import { PoolField } from '../volumes/fields';
import { DiskField, nameOf } from './fields';

type Props = Readonly<{ backup: BackupView }>;

const requestIn = (backup: BackupView, values: Values, inPlace?: true): CallOptions<typeof routes.restoreBackup> => ({
  ...addressOf(backup),
  body: {
    ...{ inPlace, name: values.text('name'), disk: values.text('disk') },
    ...{ pool: values.text('pool'), host: values.text('host') },
    ...{ instant: values.flag('instant') || undefined, purge: values.flag('purge') || undefined },
  },
});

const TargetFields = ({ name }: Readonly<{ name: string }>): ReactNode => (
  <>
    <TextField name="name" label="Name" hint={`Blank for ${name}, if that name is free`} />
    <PoolField name="pool" label="Pool" blank="As in the backup" />
    <TextField name="host" label="Host" hint="Blank for any" />
  </>
);

const AsNew = ({ backup }: Props): ReactNode => (
  <Action
    route={routes.restoreBackup}
    label="Restore as new"
    look="primary"
    question={`Restore ${nameOf(backup)}`}
    effect={`It becomes a new ${backup.kind === 'instance' ? 'instance, which is stopped' : 'volume'}. Nothing is overwritten.`}
    request={(values) => requestIn(backup, values)}
    leavesFor={restoredPath}
  >
    <TargetFields name={backedUpOf(backup)} />
    {backup.kind === 'instance' && (
      <FlagField name="instant" label="Start it at once" hint="Its disks are copied in while it runs" />
    )}
  </Action>
);

const OneDisk = ({ backup }: Props): ReactNode => (
  <Action
    route={routes.restoreBackup}
    label="Restore a disk"
    question={`Restore one disk of ${nameOf(backup)}`}
    effect="It becomes a new volume, attached to no instance. Nothing is overwritten."
    request={(values) => requestIn(backup, values)}
    leavesFor={restoredPath}
  >
    <DiskField backup={backup} />
    <TargetFields name={`${backedUpOf(backup)}.DISK`} />
  </Action>
);

function InPlace({ backup }: Props): ReactNode {
  const isInstance = backup.kind === 'instance';
  const name = backedUpOf(backup);
  return (
    <Action
      route={routes.restoreBackup}
      label="Restore in place"
      look="destructive"
      question={`Overwrite ${isInstance ? `the disks of ${name}` : name}?`}
      effect={`It goes back to how it was at ${localTime(backup.at)}. ${isInstance ? 'It' : 'Any instance that has it'} must be stopped.`}
      request={(values) => requestIn(backup, values, true)}
      leavesFor={restoredPath}
    >
      {backup.disks.length > 1 && <DiskField backup={backup} blank="All of them" />}
      {isInstance && (
        <FlagField
          name="instant"
          label="Start it at once"
          hint="All its disks are replaced now, and copied in while it runs"
        />
      )}
      <TrashTerms what="what is overwritten" />
    </Action>
  );
}

export const RestoreActions = ({ backup }: Props): ReactNode => (
  <>
    <AsNew backup={backup} />
    <InPlace backup={backup} />
    {backup.kind === 'instance' && <OneDisk backup={backup} />}
  </>
);
