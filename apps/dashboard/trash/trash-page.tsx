import type { ReactNode } from 'react';
import { routes, type TrashView } from '#libs/contract';
import { sizeOf, trashedOf } from '#libs/notation';
import { everyItem, useInScope } from '../live/reads';
import { Action } from '../parts/action';
import { ChoiceField, TextField } from '../parts/form';
import { restoredPath } from '../parts/links';
import { counted, Time } from '../parts/marks';
import { Empty, Loaded, Page } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { addressOf, useScope } from '../shell/scope';

const RESTORED: Readonly<Record<TrashView['kind'], string>> = {
  instance: 'It comes back stopped, with its disks and snapshots.',
  volume: 'It comes back attached to no instance.',
  revert: 'They come back as a stopped clone of the instance.',
  restore: 'They come back as a stopped clone of the instance.',
};

const Controls = ({ entry }: Readonly<{ entry: TrashView }>): ReactNode => (
  <div className="buttons">
    <Action
      route={routes.restoreFromTrash}
      label="Restore"
      question={`Restore ${trashedOf(entry)}`}
      effect={RESTORED[entry.kind]}
      request={(values) => ({ ...addressOf(entry), body: { name: values.text('name') } })}
      leavesFor={restoredPath}
    >
      <TextField name="name" label="Name" hint={`Blank for ${entry.name}, if that name is free`} />
    </Action>
    <Action
      route={routes.purgeFromTrash}
      label="Purge"
      look="destructive"
      question={`Delete ${trashedOf(entry)} for good?`}
      effect="This cannot be undone."
      request={() => addressOf(entry)}
    />
  </div>
);

const columnsFor = (isOfAll: boolean): readonly (Column<TrashView> | false)[] => [
  { title: 'Name', cell: ({ name }) => name, order: ({ name }) => name },
  { title: 'Kind', cell: ({ kind }) => kind, order: ({ kind }) => kind, kind: 'minor', widthRem: 7 },
  { title: 'Size', cell: sizeOf, order: ({ sizeMiB }) => sizeMiB, kind: 'minor figure', widthRem: 7 },
  isOfAll && { title: 'Project', cell: ({ project }) => project, order: ({ project }) => project, kind: 'minor' },
  { title: 'Deleted', cell: ({ deletedAt }) => <Time of={deletedAt} />, kind: 'minor', widthRem: 11 },
  {
    title: 'Expires',
    cell: ({ expiresAt }) => (expiresAt ? <Time of={expiresAt} /> : 'never'),
    kind: 'minor',
    widthRem: 11,
  },
  { title: 'Actions', cell: (entry) => <Controls entry={entry} />, kind: 'controls', widthRem: 11 },
];

/** The trash is emptied a project at a time. */
function EmptyTrash({ entries }: Readonly<{ entries: readonly TrashView[] }>): ReactNode {
  const counts = new Map<string, number>();
  for (const { project } of entries) counts.set(project, (counts.get(project) ?? 0) + 1);
  return (
    entries.length > 0 && (
      <Action
        route={routes.emptyTrash}
        label="Empty trash"
        look="destructive"
        question="Delete all of a project's trash for good?"
        effect="This cannot be undone."
        request={(values) => ({ query: { project: values.text('project') } })}
      >
        <ChoiceField name="project" label="Of the project" required>
          {counts.size > 1 && <option value="">Choose one</option>}
          {[...counts].map(([project, amount]) => (
            <option key={project} value={project}>
              {project} ({counted(amount, 'item')})
            </option>
          ))}
        </ChoiceField>
      </Action>
    )
  );
}

export function TrashPage(): ReactNode {
  const { project } = useScope();
  const read = useInScope('trash', (client, query, signal) => everyItem(client, routes.listTrash, { query, signal }));
  return (
    <Page title="Trash" actions={<EmptyTrash entries={read.data ?? []} />}>
      <Loaded read={read}>
        {(entries) => (
          <Table label="Trash" rows={entries.toReversed()} columns={columnsFor(project === undefined)} keyOf={byId}>
            <Empty title="The trash is empty">What you destroy stays here for a while, and can be restored.</Empty>
          </Table>
        )}
      </Loaded>
    </Page>
  );
}
