import type { ReactNode } from 'react';
import { type InstanceView, routes } from '#libs/contract';
import { useCall } from '../live/reads';
import { Action } from '../parts/action';
import { ChoiceField, TextField } from '../parts/form';
import { instancePath } from '../parts/links';
import { addressOf } from '../shell/scope';

type Props = Readonly<{ instance: InstanceView }>;

function SnapshotField({ instance }: Props): ReactNode {
  const snapshots = useCall(routes.listSnapshots, addressOf(instance)).data?.items ?? [];
  return (
    <ChoiceField name="snapshot" label="From">
      <option value="">Its disks as they are now</option>
      {snapshots.map(({ name }) => (
        <option key={name} value={name}>
          The snapshot {name}
        </option>
      ))}
    </ChoiceField>
  );
}

export const Clone = ({ instance }: Props): ReactNode =>
  ['running', 'paused', 'stopped', 'suspended'].includes(instance.state) && (
    <Action
      route={routes.cloneInstance}
      label="Clone"
      question={`Clone ${instance.name}`}
      effect="The clone is stopped. It has its own identity and MAC addresses, and none of the user data."
      request={(values) => ({
        ...addressOf(instance),
        body: { name: values.text('name') ?? '', snapshot: values.text('snapshot') },
      })}
      leavesFor={instancePath}
    >
      <TextField name="name" label="Name of the clone" required />
      <SnapshotField instance={instance} />
    </Action>
  );

/** A group names its members. The page's address may hold the old name, so it goes on by id. */
export const Rename = ({ instance }: Props): ReactNode =>
  instance.group === null && (
    <Action
      route={routes.renameInstance}
      label="Rename"
      question={`Rename ${instance.name}`}
      request={(values) => ({ ...addressOf(instance), body: { name: values.text('name') ?? '' } })}
      leavesFor={instancePath}
    >
      <TextField name="name" label="Name" defaultValue={instance.name} required />
    </Action>
  );
