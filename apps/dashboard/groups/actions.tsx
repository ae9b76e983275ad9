import type { ComponentProps, ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { groupActionRoute, groupActions, type GroupView, routes } from '#libs/contract';
import { Action } from '../parts/action';
import { FlagField, TextField, type Values } from '../parts/form';
import { counted } from '../parts/marks';
import { addressOf, useScope } from '../shell/scope';

type VerbProps = Omit<ComponentProps<typeof Action>, 'route' | 'send'> &
  Readonly<{ group: GroupView; verb: keyof typeof groupActions; body?: (values: Values) => object }>;

function Verb({ group, verb, body, ...rest }: VerbProps): ReactNode {
  const route = groupActionRoute(verb, groupActions[verb]);
  const address = addressOf(group);
  return (
    <Action
      route={route}
      send={(client, values) => client.call(route, { ...address, body: body?.(values) })}
      {...rest}
    />
  );
}

/** The revision is named in the request, so that what is done is what was asked about. */
export const Rollback = ({
  group,
  to,
  label,
}: Readonly<{ group: GroupView; to: number; label: string }>): ReactNode => (
  <Verb
    group={group}
    verb="rollback"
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
      {isStopped && <Verb group={group} verb="resume" label="Resume" look="primary" />}
      {isUnderWay && <Verb group={group} verb="pause" label="Pause" />}
      {origin !== null && <Rollback key={origin} group={group} to={origin} label="Roll back" />}
      {spec.logicalIds === undefined && (
        <Verb
          group={group}
          verb="scale"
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
