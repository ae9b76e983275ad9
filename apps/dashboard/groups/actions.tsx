import { type ReactNode, useState } from 'react';
import { groupActionRoute, groupActions, type GroupView, routes } from '#libs/contract';
import { useCall } from '../live/reads';
import { Action } from '../parts/action';
import { FlagField, TextField } from '../parts/form';
import { counted } from '../parts/marks';
import { addressOf } from '../shell/scope';
import { Plan } from './plan';

const verbOf = (group: GroupView, verb: keyof typeof groupActions) =>
  ({ route: groupActionRoute(verb, groupActions[verb]), request: () => addressOf(group) }) as const;

const pretending = ({ id, project }: GroupView) => ({ ref: id, query: { project, pretend: true } }) as const;

type RollbackProps = Readonly<{ group: GroupView; to: number }>;

const RollbackPlan = ({ group, to }: RollbackProps): ReactNode => (
  <Plan read={useCall(routes.rollbackGroup, { ...pretending(group), body: { revision: to } })} />
);

/** The revision is named in the request, so that what is done is what was asked about. */
export const Rollback = ({ group, to, label }: RollbackProps & Readonly<{ label: string }>): ReactNode => (
  <Action
    route={routes.rollbackGroup}
    label={label}
    question={`Roll ${group.name} back to revision ${to}?`}
    request={() => ({ ...addressOf(group), body: { revision: to } })}
  >
    <RollbackPlan group={group} to={to} />
  </Action>
);

function ScalePlan({ group, size }: Readonly<{ group: GroupView; size: number }>): ReactNode {
  return <Plan read={useCall(routes.scaleGroup, { ...pretending(group), body: { size } })} />;
}

function SizeField({ group }: Readonly<{ group: GroupView }>): ReactNode {
  const [opening] = useState(group.size);
  const [size, setSize] = useState(opening);
  return (
    <>
      <TextField
        name="size"
        label="Size"
        type="number"
        min={0}
        defaultValue={opening}
        onChange={({ target }) => setSize(target.valueAsNumber)}
        required
      />
      {Number.isInteger(size) && size >= 0 && <ScalePlan group={group} size={size} />}
    </>
  );
}

export function GroupActions({ group }: Readonly<{ group: GroupView }>): ReactNode {
  const { name, state, update, needsOperator, spec, size, members } = group;
  const isStopped = update?.state === 'paused' || update?.state === 'failed' || needsOperator;
  const isUnderWay = update?.state === 'rolling' || update?.state === 'rolling-back';
  const origin = update && ['rolling', 'paused', 'failed'].includes(update.state) ? update.from : null;
  if (state !== 'kept') return null;
  return (
    <>
      {isStopped && <Action {...verbOf(group, 'resume')} label="Resume" look="primary" />}
      {isUnderWay && <Action {...verbOf(group, 'pause')} label="Pause" />}
      {origin !== null && <Rollback key={origin} group={group} to={origin} label="Roll back" />}
      {spec.logicalIds === undefined && (
        <Action
          route={routes.scaleGroup}
          label="Scale"
          question={`Scale ${name}`}
          request={(values) => ({ ...addressOf(group), body: { size: values.number('size') ?? size } })}
        >
          <SizeField group={group} />
        </Action>
      )}
      <Action
        route={routes.destroyGroup}
        label="Destroy"
        look="destructive"
        question={`Destroy ${name}?`}
        effect={`It takes ${counted(members.total, 'member')} and their disks with it, for good.`}
        request={(values) => ({ ref: group.id, query: { project: group.project, force: values.flag('force') } })}
        leavesFor="/groups"
      >
        <FlagField name="force" label="Drain no member" hint="Skips the command that its flavor runs before one goes" />
      </Action>
    </>
  );
}
