import { type ReactNode, useState } from 'react';
import { type PoolView, routes, type UnownedDiskView } from '#libs/contract';
import { sizeOf } from '#libs/notation';
import { useCall } from '../live/reads';
import { Action } from '../parts/action';
import { TextField } from '../parts/form';
import { volumePath } from '../parts/links';
import { Empty, Loaded, Notice, Section } from '../parts/page';
import { type Column, Table } from '../parts/table';
import { useMay } from '../session/session';
import { useScope } from '../shell/scope';

type Props = Readonly<{ pool: PoolView }>;

/** Each look has hosts read their storage, so it does not follow events. */
const LOOK_MS = 60_000;

function Adopt({ found: { pool, disk, host } }: Readonly<{ found: UnownedDiskView }>): ReactNode {
  const { project = 'default' } = useScope();
  return (
    <Action
      route={routes.adoptDisk}
      label="Take in"
      question={`Make ${disk} a volume of the project ${project}`}
      request={(values) => ({
        ref: pool,
        query: { project },
        body: { disk, host: host ?? undefined, name: values.text('name') ?? '' },
      })}
      leavesFor={volumePath}
    >
      <TextField name="name" label="Name" required />
    </Action>
  );
}

const COLUMNS: readonly Column<UnownedDiskView>[] = [
  { title: 'Disk', cell: ({ disk }) => disk, order: ({ disk }) => disk },
  { title: 'Host', cell: ({ host }) => host, kind: 'minor' },
  { title: 'Size', cell: sizeOf, order: ({ sizeMiB }) => sizeMiB, kind: 'figure', widthRem: 7 },
  {
    title: 'Actions',
    cell: (found) => (found.inUse ? 'in use' : <Adopt found={found} />),
    kind: 'controls',
    widthRem: 7,
  },
];

const Found = ({ pool }: Props): ReactNode => (
  <Loaded read={useCall(routes.listUnownedDisks, { ref: pool.id }, LOOK_MS)}>
    {({ items, unanswered }) => (
      <>
        {unanswered.length > 0 && <Notice tone="bad">{`There was no answer from ${unanswered.join(', ')}`}</Notice>}
        <Table label="Unowned disks" rows={items} columns={COLUMNS} keyOf={({ host, disk }) => `${host ?? ''}/${disk}`}>
          <Empty title="No unowned disk was found" />
        </Table>
      </>
    )}
  </Loaded>
);

export function UnownedDisks({ pool }: Props): ReactNode {
  const [isAsked, setAsked] = useState(false);
  const [maySee, { at }] = [useMay()(routes.listUnownedDisks), useScope()];
  if (!maySee || at !== undefined) return null;
  return (
    <Section title="Disks that no volume owns">
      {isAsked ? <Found pool={pool} /> : <button onClick={() => setAsked(true)}>Look for them</button>}
    </Section>
  );
}
