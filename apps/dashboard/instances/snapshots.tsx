import type { ReactNode } from 'react';
import { type InstanceView, routes, type SnapshotView } from '#libs/contract';
import { marks, sizeOf } from '#libs/notation';
import { useCall } from '../live/reads';
import { Action } from '../parts/action';
import { FlagField, TextField } from '../parts/form';
import { Time } from '../parts/marks';
import { Empty, Loaded, Section } from '../parts/page';
import { type Column, Table } from '../parts/table';
import { addressOf } from '../shell/scope';
import { purging, TrashTerms } from '../trash/terms';

const isAtRest = ({ state }: InstanceView): boolean => ['running', 'paused', 'stopped'].includes(state);

function Controls({ instance, name }: Readonly<{ instance: InstanceView; name: string }>): ReactNode {
  const target = { ...addressOf(instance), name };
  return (
    <div className="buttons">
      {instance.state === 'stopped' && (
        <Action
          route={routes.revertSnapshot}
          label="Revert"
          look="destructive"
          question={`Revert ${instance.name} to ${name}?`}
          request={(values) => ({ ...purging(target, values), name })}
        >
          {instance.driver !== 'sim' && <TrashTerms what="what was written since then" />}
        </Action>
      )}
      <Action
        route={routes.deleteSnapshot}
        label="Delete"
        look="destructive"
        question={`Delete the snapshot ${name}?`}
        effect="The disks stay as they are now."
        request={() => target}
      />
    </div>
  );
}

export function Snapshots({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  const address = addressOf(instance);
  const columns: readonly (Column<SnapshotView> | false)[] = [
    { title: 'Name', cell: ({ name }) => name },
    { title: 'Disks', cell: ({ disks }) => disks.join(', '), kind: 'minor' },
    { title: 'Size', cell: sizeOf, kind: 'minor figure', widthRem: 7 },
    { title: 'Notes', cell: ({ memory, scheduled }) => marks({ 'with memory': memory, scheduled }), kind: 'minor' },
    { title: 'Consistency', cell: ({ consistency, reason }) => [consistency, reason].filter(Boolean).join(': ') },
    { title: 'Taken', cell: ({ createdAt }) => <Time of={createdAt} />, kind: 'minor' },
    isAtRest(instance) && {
      title: 'Actions',
      cell: ({ name }) => <Controls instance={instance} name={name} />,
      kind: 'controls',
      widthRem: 11,
    },
  ];
  const take = isAtRest(instance) && (
    <Action
      route={routes.createSnapshot}
      label="Take snapshot"
      question={`Take a snapshot of ${instance.name}`}
      request={(values) => ({
        ...address,
        body: { name: values.text('name') ?? '', memory: values.flag('memory') || undefined },
      })}
    >
      <TextField name="name" label="Name" required />
      {instance.state !== 'stopped' && (
        <FlagField name="memory" label="Save its memory too" hint="A revert can then carry on from this instant" />
      )}
    </Action>
  );
  return (
    <Section title="Snapshots of its disks" beside={take}>
      <Loaded read={useCall(routes.listSnapshots, address)}>
        {({ items }) => (
          <>
            <Table label="Snapshots" rows={items} columns={columns} keyOf={({ name }) => name}>
              <Empty title="No snapshots">A snapshot keeps the disks as they are, to go back to later.</Empty>
            </Table>
            {items.length > 0 && instance.state !== 'stopped' && (
              <p className="quiet">Only a stopped instance can be reverted.</p>
            )}
          </>
        )}
      </Loaded>
    </Section>
  );
}
