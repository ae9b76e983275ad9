import { type ReactNode, useState } from 'react';
import { useNavigate } from 'react-router';
import { groupActionRoute, groupActions, type GroupView, routes } from '#libs/contract';
import { useCall } from '../live/reads';
import { Action, Verb } from '../parts/action';
import { FlagField, TextField } from '../parts/form';
import { counted } from '../parts/marks';
import { addressOf, useScope } from '../shell/scope';
import { Plan } from './plan';

const verbOf = (group: GroupView, verb: keyof typeof groupActions) =>
  ({ route: groupActionRoute(verb, groupActions[verb]), address: addressOf(group) }) as const;

const pretending = ({ id, project }: GroupView) => ({ ref: id, query: { project, pretend: true } }) as const;

function RollbackPlan({ group, to }: Readonly<{ group: GroupView; to: number }>): ReactNode {
  return <Plan read={useCall(routes.rollbackGroup, { ...pretending(group), body: { revision: to } })} />;
}

/** The revision is named in the request, so that what is done is what was asked about. */
export const Rollback = ({
  group,
  to,
  label,
}: Readonly<{ group: GroupView; to: number; label: string }>): ReactNode => (
  <Action
    route={routes.rollbackGroup}
    label={label}
    question={`Roll ${group.name} back to revision ${to}?`}
    send={(client) => client.call(routes.rollbackGroup, { ...addressOf(group), body: { revision: to } })}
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
  const { linkTo } = useScope();
  const navigate = useNavigate();
  const isStopped = update?.state === 'paused' || update?.state === 'failed' || needsOperator;
  const isUnderWay = update?.state === 'rolling' || update?.state === 'rolling-back';
  const origin = update && ['rolling', 'paused', 'failed'].includes(update.state) ? update.from : null;
  if (state !== 'kept') return null;
  return (
    <>
      {isStopped && <Verb {...verbOf(group, 'resume')} label="Resume" look="primary" />}
      {isUnderWay && <Verb {...verbOf(group, 'pause')} label="Pause" />}
      {origin !== null && <Rollback key={origin} group={group} to={origin} label="Roll back" />}
      {spec.logicalIds === undefined && (
        <Action
          route={routes.scaleGroup}
          label="Scale"
          question={`Scale ${name}`}
          send={(client, values) =>
            client.call(routes.scaleGroup, { ...addressOf(group), body: { size: values.number('size') ?? size } })
          }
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
        send={async (client, values) => {
          const query = { project: group.project, force: values.flag('force') };
          await client.call(routes.destroyGroup, { ref: group.id, query });
          await navigate(linkTo('/groups'));
        }}
      >
        <FlagField name="force" label="Drain no member" hint="Skips the command that its flavor runs before one goes" />
      </Action>
    </>
  );
}
