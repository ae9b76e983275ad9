import type { ReactNode } from 'react';
import { instanceActionRoute, instanceActions, type InstanceVerb, type InstanceView, routes } from '#libs/contract';
import { STATES } from '#libs/notation';
import { useCall, useList } from '../live/reads';
import { Action } from '../parts/action';
import { ChoiceField, FlagField, type Values } from '../parts/form';
import { type Address, addressOf } from '../shell/scope';
import { purging, TrashTerms } from '../trash/terms';
import { PoolField } from '../volumes/fields';
import { ChangeHardware } from './change-hardware';
import { Clone, Rename } from './clone-and-rename';
import { changesIn, HostField, SettingFields, SizeFields } from './fields';

type Offer = Readonly<{
  label: string;
  states: readonly InstanceView['state'][];
  look?: 'primary' | 'destructive';
  /** With this, it asks before it acts. */
  effect?: string;
  fields?: (address: Address) => ReactNode;
  body?: (values: Values) => object;
}>;

function TargetField({ address }: Readonly<{ address: Address }>): ReactNode {
  const hosts =
    useCall(routes.explainInstance, { ...address, query: { ...address.query, migration: true } }).data?.hosts ?? [];
  const instance = useCall(routes.getInstance, address).data;
  const own = instance?.host ?? instance?.diskHost;
  const others = hosts.filter(({ host }) => host !== own).sort((a, b) => Number(b.fits) - Number(a.fits));
  return (
    <ChoiceField name="host" label="To host">
      <option value="">The best one</option>
      {others.map(({ host, reason }) => (
        <option key={host} value={host}>
          {reason === null ? host : `${host} (${reason})`}
        </option>
      ))}
    </ChoiceField>
  );
}

/** The compiler asks for a row here for each of the contract's actions. */
const OFFERS: Readonly<Record<InstanceVerb, Offer>> = {
  start: { label: 'Start', states: ['stopped', 'held', 'broken'], look: 'primary' },
  unpause: { label: 'Unpause', states: ['paused'], look: 'primary' },
  resume: { label: 'Resume', states: ['suspended'], look: 'primary' },
  migrate: {
    label: 'Migrate',
    states: ['running', 'stopped', 'suspended'],
    effect: 'A running guest goes on running while it moves. Of any other, a job moves the disks.',
    fields: (address) => (
      <>
        <TargetField address={address} />
        <PoolField name="storage" label="To pool" blank="Where they are" />
      </>
    ),
    body: (values) => ({ host: values.text('host'), storage: values.text('storage') }),
  },
  'cancel-migration': { label: 'Cancel migration', states: ['migrating'] },
  pause: { label: 'Pause', states: ['running'], effect: 'It does nothing until it is unpaused, and keeps its room.' },
  suspend: {
    label: 'Suspend',
    states: ['running', 'paused'],
    effect: 'Its memory is saved to storage, and it does nothing until it is resumed.',
  },
  restart: { label: 'Restart', states: ['running'], effect: 'It is shut down, and then started again.' },
  stop: {
    label: 'Stop',
    states: STATES.filter((state) => !['stopped', 'destroying', 'destroyed'].includes(state)),
    effect: 'It is shut down, and what is in its memory is lost. Its disks are kept.',
    fields: () => <FlagField name="force" label="Kill it at once" hint="Like pulling the plug, with no shutdown" />,
    body: (values) => ({ force: values.flag('force') }),
  },
};

const VERBS = Object.keys(OFFERS) as readonly InstanceVerb[];

function Offered({ verb, name, address }: Readonly<{ verb: InstanceVerb; name: string; address: Address }>): ReactNode {
  const { label, look, effect, fields, body } = OFFERS[verb];
  const route = instanceActionRoute(verb, instanceActions[verb]);
  const question = effect && `${label} ${name}?`;
  return (
    <Action {...{ route, label, look, effect, question }} request={(values) => ({ ...address, body: body?.(values) })}>
      {fields?.(address)}
    </Action>
  );
}

function WhereDisksGo({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  const volumes = useList(routes.listVolumes, { project: instance.project, instance: instance.id }).data ?? [];
  const kept = volumes.filter(({ keep }) => keep).map(({ name }) => name);
  return (
    <>
      {kept.length > 0 && <p>Only detached, and kept: {kept.join(', ')}.</p>}
      {instance.driver === 'sim' ? (
        <p>It is simulated, so it skips the trash.</p>
      ) : (
        <TrashTerms what="its disks and snapshots" />
      )}
    </>
  );
}

export function InstanceActions({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  const { name, state, group } = instance;
  const address = addressOf(instance);
  const hasNoRun = instance.run === null && state !== 'suspended';
  if (state === 'destroying' || state === 'destroyed') return null;
  return (
    <>
      {VERBS.filter((verb) => OFFERS[verb].states.includes(state)).map((verb) => (
        <Offered key={verb} {...{ verb, name, address }} />
      ))}
      <Action
        route={routes.changeInstance}
        label="Change"
        question={`Change ${name}`}
        effect={hasNoRun ? undefined : 'More cores and memory are added at once. Less waits for its next start.'}
        request={(values) => ({ ...address, body: values.onlyTouched(changesIn(values)) })}
      >
        <SizeFields of={instance} />
        {hasNoRun && <HostField of={instance} />}
        <SettingFields of={instance} />
      </Action>
      <ChangeHardware instance={instance} />
      <Clone instance={instance} />
      <Rename instance={instance} />
      <Action
        route={routes.destroyInstance}
        label="Destroy"
        look="destructive"
        question={`Destroy ${name}?`}
        effect={group === null ? undefined : `The group ${group} will replace it.`}
        request={(values) => purging(address, values)}
        leavesFor="/instances"
      >
        <WhereDisksGo instance={instance} />
      </Action>
    </>
  );
}
