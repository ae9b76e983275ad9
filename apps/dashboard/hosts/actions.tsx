import type { ReactNode } from 'react';
import { hostActionRoute, hostActions, type HostView, routes } from '#libs/contract';
import { Action, useOffers } from '../parts/action';
import { FlagField } from '../parts/form';
import { ScopedLink } from '../parts/links';

const verbOf = ({ id }: HostView, verb: keyof typeof hostActions) =>
  ({ route: hostActionRoute(verb, hostActions[verb]), request: () => ({ ref: id }) }) as const;

export function HostActions({ host }: Readonly<{ host: HostView }>): ReactNode {
  const { id, name, state, cordoned, drain, instances } = host;
  return (
    <>
      {useOffers()(routes.forecast) && (
        <ScopedLink className="button" path="/hosts" params={{ dies: name }}>
          What if this host dies?
        </ScopedLink>
      )}
      <Action {...verbOf(host, cordoned ? 'uncordon' : 'cordon')} label={cordoned ? 'Uncordon' : 'Cordon'} />
      {(drain === null || drain.state === 'blocked') && (
        <Action
          {...verbOf(host, 'drain')}
          label="Drain"
          question={`Drain ${name}?`}
          effect="It is cordoned, and its instances, volumes and trash move to other hosts."
          request={(values) => ({ ref: id, body: { stop: values.flag('stop') } })}
        >
          <FlagField
            name="stop"
            label="Stop what cannot move"
            hint="Otherwise it stays, and is listed with its reason"
          />
        </Action>
      )}
      {(state === 'down' || (state === 'fenced' && instances > 0)) && (
        <Action
          {...verbOf(host, 'fence')}
          label="Fence"
          look="destructive"
          question={`Is ${name} really off?`}
          effect="A fence is your word that it is. If it still runs, its guests may run twice and ruin their disks."
        />
      )}
      {instances === 0 && (
        <Action
          route={routes.removeHost}
          label="Remove"
          look="destructive"
          question={`Remove ${name}?`}
          effect="Its credentials are revoked. To come back, it has to be added and joined again."
          request={() => ({ ref: id })}
          leavesFor="/hosts"
        />
      )}
    </>
  );
}
