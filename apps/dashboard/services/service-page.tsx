import type { ReactNode } from 'react';
import { routes, type ServiceView } from '#libs/contract';
import { serviceCondition } from '#libs/notation';
import { useCall, useList } from '../live/reads';
import { Action } from '../parts/action';
import { TextField } from '../parts/form';
import { ScopedLink } from '../parts/links';
import { State, Time } from '../parts/marks';
import { Facts, Loaded, Notice, Output, Page, Section } from '../parts/page';
import { type Address, addressOf, useScope } from '../shell/scope';
import { Units } from './units';

function Actions({ service }: Readonly<{ service: ServiceView }>): ReactNode {
  const { name, exposed, subordinate, removing } = service;
  const address = addressOf(service);
  if (removing) return null;
  return (
    <>
      {!subordinate && (
        <Action
          route={routes.addUnits}
          label="Add units"
          question={`Add units to ${name}`}
          request={(values) => ({ ...address, body: { count: values.number('count') } })}
        >
          <TextField name="count" label="Count" type="number" defaultValue={1} />
        </Action>
      )}
      <Action
        key={String(exposed)}
        route={routes.changeService}
        label={exposed ? 'Unexpose' : 'Expose'}
        question={`${exposed ? 'Unexpose' : 'Expose'} ${name}?`}
        effect={`The ports that its units have opened can ${exposed ? 'no longer' : 'then'} be reached from outside.`}
        request={() => ({ ...address, body: { exposed: !exposed } })}
      />
      <Action
        route={routes.removeService}
        label="Remove service"
        look="destructive"
        question={`Remove ${name}?`}
        effect="Its relations and units go with it, and so do the instances that were made for those, with their disks."
        request={() => address}
        leavesFor="/services"
      />
    </>
  );
}

function Shown({ service }: Readonly<{ service: ServiceView }>): ReactNode {
  const { name, project, charm, exposed, constraints, createdAt, config, trouble } = service;
  const { at } = useScope();
  const relations = (useList(routes.listRelations, { project, at }).data ?? [])
    .filter(({ endpoints }) => endpoints.some((endpoint) => endpoint.startsWith(`${name}:`)))
    .map(({ id, endpoints }) => <div key={id}>{endpoints.join(' – ')}</div>);
  const facts = { Charm: charm, Relations: relations, Constraints: constraints, Project: project };
  return (
    <Page
      title={name}
      above={<ScopedLink path="/services">All services</ScopedLink>}
      beside={<State is={serviceCondition(service)} note={exposed ? 'exposed' : ''} />}
      actions={<Actions service={service} />}
    >
      {trouble && <Notice tone="bad">{`${trouble.detail}. ${trouble.advice}`}</Notice>}
      <Facts facts={{ ...facts, Deployed: <Time of={createdAt} /> }} />
      <Section title="Units">
        <Units service={service} />
      </Section>
      {Object.keys(config).length > 0 && (
        <details>
          <summary>Settings, which may hold secrets</summary>
          <Output label="Settings">{JSON.stringify(config, null, 2)}</Output>
        </details>
      )}
    </Page>
  );
}

export const ServicePage = ({ address }: Readonly<{ address: Address }>): ReactNode => (
  <Loaded read={useCall(routes.getService, address)}>
    {(service) => <Shown key={service.id} service={service} />}
  </Loaded>
);
