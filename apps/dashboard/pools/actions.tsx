import type { ReactNode } from 'react';
import { type ChangePoolRequest, type CreatePoolRequest, type PoolView, routes } from '#libs/contract';
import { parsePair } from '#libs/notation';
import { Action } from '../parts/action';
import { ChoiceField, FlagField, LinesField, TextField, type Values } from '../parts/form';

const TermFields = ({ of }: Readonly<{ of?: PoolView }>): ReactNode => (
  <>
    <TextField
      name="hosts"
      label="Hosts"
      hint="With commas between. Blank for all"
      defaultValue={of?.hosts?.join(', ')}
    />
    <TextField
      name="overcommit"
      label="Overcommit"
      type="number"
      step="any"
      hint="How many times its capacity may be promised to volumes"
      defaultValue={of?.overcommit ?? 1}
    />
  </>
);

const termsIn = (values: Values): ChangePoolRequest => ({
  hosts: values.list('hosts', String, /[,\s]/) ?? null,
  overcommit: values.number('overcommit'),
});

const requestIn = (values: Values): CreatePoolRequest => ({
  name: values.text('name') ?? '',
  kind: values.text('kind') === 'rbd' ? 'rbd' : 'dir',
  shared: values.flag('shared') || undefined,
  options: Object.fromEntries(values.list('options', parsePair, /\n/) ?? []),
  ...termsIn(values),
});

export const DefinePool = (): ReactNode => (
  <Action
    route={routes.createPool}
    label="Define pool"
    look="primary"
    question="Define a pool"
    request={(values) => ({ body: requestIn(values) })}
  >
    <TextField name="name" label="Name" required />
    <ChoiceField name="kind" label="Kind">
      <option value="dir">dir: files in a folder</option>
      <option value="rbd">rbd: Ceph</option>
    </ChoiceField>
    <LinesField
      name="options"
      label="Options"
      hint="One a line: path=/srv/nvme for dir, or pool=vms for rbd"
      rows={2}
    />
    <FlagField name="shared" label="Shared" hint="Its hosts all see the same folder. Ceph is always shared" />
    <TermFields />
  </Action>
);

const BUILT_IN = ['local', 'shared'];

export const PoolActions = ({ pool }: Readonly<{ pool: PoolView }>): ReactNode => (
  <>
    <Action
      route={routes.changePool}
      label="Change"
      question={`Change ${pool.name}`}
      request={(values) => ({ ref: pool.id, body: values.onlyTouched(termsIn(values)) })}
    >
      <TermFields of={pool} />
    </Action>
    {!BUILT_IN.includes(pool.name) && (
      <Action
        route={routes.deletePool}
        label="Delete"
        look="destructive"
        question={`Delete the pool ${pool.name}?`}
        effect="It must have no volumes, not even in the trash. Its folder or its Ceph pool stays."
        request={() => ({ ref: pool.id })}
        leavesFor="/pools"
      />
    )}
  </>
);
