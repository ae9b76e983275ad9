import type { ReactNode } from 'react';
import { type GroupView, type InstanceView, type RevisionView, routes, type UpdateView } from '#libs/contract';
import { type Condition, groupCondition, toned } from '#libs/notation';
import { INSTANCE_COLUMNS } from '../instances/instance-table';
import { useCall } from '../live/reads';
import { ScopedLink } from '../parts/links';
import { count, Progress, State, Time } from '../parts/marks';
import { Empty, Facts, Loaded, Notice, Output, Page, Section } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { type Address, addressOf } from '../shell/scope';
import { GroupActions, Rollback } from './actions';
import { healthOf } from './groups-page';

const UPDATES: Readonly<Record<UpdateView['state'], Condition>> = {
  rolling: toned('busy', 'Updating to'),
  paused: toned('faint', 'Paused on the way to'),
  failed: toned('bad', 'Failed on the way to'),
  done: toned('good', 'Updated to'),
  'rolling-back': toned('busy', 'Rolling back, as'),
  'rolled-back': toned('good', 'Rolled back, as'),
};

const MEMBER_COLUMNS: readonly Column<InstanceView>[] = [
  INSTANCE_COLUMNS.name,
  INSTANCE_COLUMNS.state,
  { ...INSTANCE_COLUMNS.host, kind: 'minor' },
  {
    title: 'Spec',
    cell: ({ member }) => (member?.outdated ? <span className="tag">outdated</span> : 'current'),
    widthRem: 7,
  },
  {
    title: 'Health',
    cell: ({ member }) =>
      member?.reason ?? <State is={member?.healthy ? toned('good', 'healthy') : toned('busy', 'not healthy')} />,
    kind: 'minor prose',
    widthRem: 22,
  },
];

function Update({ update, revision }: Readonly<{ update: UpdateView; revision: number }>): ReactNode {
  const { state, ready, total, reason, deadline } = update;
  return (
    <Progress label="Update" value={ready} of={total} tone={UPDATES[state].tone}>
      <span>
        <strong>
          {UPDATES[state].text} revision {revision}
        </strong>
        {reason !== null && `: ${reason}`}
      </span>
      <span className="quiet">
        {count(ready)} of {count(total)} ready
        {deadline !== null && (
          <>
            . With no progress, it fails at <Time of={deadline} />
          </>
        )}
      </span>
    </Progress>
  );
}

const byRevision = ({ revision }: RevisionView): string => String(revision);

function Revisions({ group }: Readonly<{ group: GroupView }>): ReactNode {
  const columns: readonly Column<RevisionView>[] = [
    {
      title: 'Revision',
      cell: ({ revision, restores }) => (restores === null ? revision : `${revision}, a rollback to ${restores}`),
    },
    { title: 'Committed', cell: ({ createdAt }) => <Time of={createdAt} />, kind: 'minor' },
    { title: 'By', cell: ({ user }) => user, kind: 'minor' },
    {
      title: 'Actions',
      cell: ({ revision }) =>
        revision === group.revision ? (
          <span className="quiet">current</span>
        ) : (
          <Rollback group={group} to={revision} label="Return to this" />
        ),
      kind: 'controls',
      widthRem: 10,
    },
  ];
  return (
    <Section title="Revisions">
      <Loaded read={useCall(routes.listRevisions, addressOf(group))}>
        {({ items }) => <Table label="Revisions" rows={items.toReversed()} columns={columns} keyOf={byRevision} />}
      </Loaded>
    </Section>
  );
}

function Shown({ group }: Readonly<{ group: GroupView }>): ReactNode {
  const { name, revision, update, reason, instances, project, createdAt, spec, at } = group;
  const condition = groupCondition(group);
  return (
    <Page
      title={name}
      above={<ScopedLink path="/groups">All groups</ScopedLink>}
      beside={<State is={condition} />}
      actions={<GroupActions group={group} />}
    >
      {update && <Update update={update} revision={revision} />}
      {reason !== null && <Notice tone={condition.tone}>{reason}</Notice>}
      <Facts
        facts={{ Healthy: healthOf(group), Revision: revision, Project: project, Created: <Time of={createdAt} /> }}
      />
      <Section title="Members">
        <Table label="Members" rows={instances} columns={MEMBER_COLUMNS} keyOf={byId}>
          <Empty title="No members" />
        </Table>
      </Section>
      {!at && <Revisions group={group} />}
      <details>
        <summary>Spec</summary>
        <Output label="Spec">{JSON.stringify(spec, null, 2)}</Output>
      </details>
    </Page>
  );
}

export const GroupPage = ({ address }: Readonly<{ address: Address }>): ReactNode => (
  <Loaded read={useCall(routes.getGroup, address)}>{(group) => <Shown key={group.id} group={group} />}</Loaded>
);
