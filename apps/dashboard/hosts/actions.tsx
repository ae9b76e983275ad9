import type { ComponentProps, ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { hostActionRoute, hostActions, type HostView, routes } from '#libs/contract';
import { Action, useOffers } from '../parts/action';
import { FlagField, type Values } from '../parts/form';
import { ScopedLink } from '../parts/links';
import { useScope } from '../shell/scope';

type VerbProps = Omit<ComponentProps<typeof Action>, 'route' | 'send'> &
  Readonly<{ host: HostView; verb: keyof typeof hostActions; body?: (values: Values) => object }>;

function Verb({ host, verb, body, ...rest }: VerbProps): ReactNode {
  const route = hostActionRoute(verb, hostActions[verb]);
  return (
    <Action
      route={route}
      send={(client, values) => client.call(route, { ref: host.id, body: body?.(values) })}
      {...rest}
    />
  );
}

export function HostActions({ host }: Readonly<{ host: HostView }>): ReactNode {
  const { id, name, state, cordoned, drain, instances } = host;
  const { linkTo } = useScope();
  const navigate = useNavigate();
  return (
    <>
      {useOffers()(routes.forecast) && (
        <ScopedLink className="button" path="/hosts" params={{ dies: name }}>
          What if this host dies?
        </ScopedLink>
      )}
      <Verb host={host} verb={cordoned ? 'uncordon' : 'cordon'} label={cordoned ? 'Uncordon' : 'Cordon'} />
      {(drain === null || drain.state === 'blocked') && (
        <Verb
          host={host}
          verb="drain"
          label="Drain"
          question={`Drain ${name}?`}
          effect="It is cordoned, and its instances migrate to other hosts."
          body={(values) => ({ stop: values.flag('stop') })}
        >
          <FlagField
            name="stop"
            label="Stop what cannot move"
            hint="Otherwise it stays, and is listed with its reason"
          />
        </Verb>
      )}
      {(state === 'down' || (state === 'fenced' && instances > 0)) && (
        <Verb
          host={host}
          verb="fence"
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
          send={async (client) => {
            await client.call(routes.removeHost, { ref: id });
            await navigate(linkTo('/hosts'));
          }}
        />
      )}
    </>
  );
}
