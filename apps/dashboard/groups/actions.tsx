import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { groupActionRoute, groupActions, type GroupView, routes } from '#libs/contract';
import { Action, Verb } from '../parts/action';
import { FlagField, TextField } from '../parts/form';
import { counted } from '../parts/marks';
import { addressOf, useScope } from '../shell/scope';

const verbOf = (group: GroupView, verb: keyof typeof groupActions) =>
  ({ route: groupActionRoute(verb, groupActions[verb]), address: addressOf(group) }) as const;

/** The revision is named in the request, so that what is done is what was asked about. */
export const Rollback = ({
  group,
  to,
  label,
}: Readonly<{ group: GroupView; to: number; label: string }>): ReactNode => (
  <Verb
    {...verbOf(group, 'rollback')}
    label={label}
    question={`Roll ${group.name} back to revision ${to}?`}
    effect="Members that differ from that revision are replaced in turn."
    body={() => ({ revision: to })}
  />
);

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
        <Verb
          {...verbOf(group, 'scale')}
          label="Scale"
          question={`Scale ${name}`}
          effect="Members beyond the new size are destroyed, with their disks."
          body={(values) => ({ size: values.number('size') })}
        >
          <TextField name="size" label="Size" type="number" defaultValue={size} required />
        </Verb>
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
