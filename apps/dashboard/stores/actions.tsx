import type { ReactNode } from 'react';
import { routes, type StoreView } from '#libs/contract';
import { Action } from '../parts/action';
import { FlagField, TextField } from '../parts/form';
import { backupPath, storePath } from '../parts/links';
import { counted } from '../parts/marks';
import { Output } from '../parts/page';
import { useIsAdmin } from '../session/session';
import { loginIn, OptionFields, optionsIn, PlaceFields } from './fields';
import { StoreField } from './store-field';

type Props = Readonly<{ store: StoreView }>;

export const CreateStore = (): ReactNode => (
  <Action
    route={routes.createStore}
    label="Create store"
    look="primary"
    question="Create a store"
    effect="If a restic repository is there, it is opened. If not, one is made."
    isWide
    request={(values) => ({
      body: { name: values.text('name') ?? '', key: values.verbatim('key'), ...optionsIn(values), ...loginIn(values) },
    })}
    leavesFor={({ name }) => storePath(name)}
  >
    <div className="fields">
      <TextField name="name" label="Name" required />
      <PlaceFields />
      <TextField
        name="key"
        label="Key"
        type="password"
        autoComplete="new-password"
        hint="The repository's password. Blank for a new, random one"
      />
      <OptionFields />
    </div>
  </Action>
);

const ShowKey = ({ store }: Props): ReactNode => (
  <Action
    route={routes.fetchStoreKey}
    label="Show key"
    look={store.keyFetched ? undefined : 'primary'}
    question={`Show the key of ${store.name}?`}
    effect="Whoever has it and the store can read every backup there. The log records that you asked."
    request={() => ({ ref: store.id })}
    report={({ key }) => ({
      title: `The key of ${store.name}`,
      children: (
        <>
          <Output label="Key">{key}</Output>
          <p>Keep it in a safe place outside this cluster. If the cluster is lost, no backup can be read without it.</p>
        </>
      ),
    })}
  />
);

const Change = ({ store }: Props): ReactNode => (
  <Action
    route={routes.changeStore}
    label="Change"
    question={`Change ${store.name}`}
    effect="A new place moves no data. It says where you have moved the repository to."
    isWide
    request={(values) => ({ ref: store.id, body: { ...values.onlyTouched(optionsIn(values)), ...loginIn(values) } })}
  >
    <div className="fields">
      <PlaceFields of={store} />
      <OptionFields of={store} />
    </div>
  </Action>
);

const Check = ({ store }: Props): ReactNode => (
  <Action
    route={routes.checkStore}
    label="Check"
    question={`Check ${store.name}`}
    effect="A job looks for damage. Backups to this store wait until it ends."
    request={(values) => ({ ref: store.id, body: { readData: values.flag('readData') } })}
  >
    <FlagField name="readData" label="Read all its data" hint="This verifies every backup, and takes far longer" />
  </Action>
);

const Scan = ({ store }: Props): ReactNode => (
  <Action
    route={routes.scanStore}
    label="Scan"
    question={`Scan ${store.name}`}
    effect="A job lists the backups that its repository holds, so that those of another cluster can be restored here."
    request={() => ({ ref: store.id })}
  />
);

const Copy = ({ store }: Props): ReactNode => (
  <Action
    route={routes.copyStore}
    label="Copy"
    question={`Copy the backups of ${store.name}`}
    effect="A job copies those that the other store lacks."
    request={(values) => ({ ref: store.id, body: { to: values.text('to') ?? '' } })}
  >
    <StoreField name="to" label="To store" except={store.name} />
  </Action>
);

const Prune = ({ store }: Props): ReactNode => (
  <Action
    route={routes.pruneStore}
    label="Prune"
    look="destructive"
    question={`Prune ${store.name}?`}
    effect="A job deletes for good the data that no backup needs. Backups to this store wait until it ends."
    request={() => ({ ref: store.id })}
  />
);

const Repair = ({ store }: Props): ReactNode => (
  <Action
    route={routes.repairStore}
    label="Repair"
    look="destructive"
    question={`Repair ${store.name}?`}
    effect="A job deletes the damaged data that was found, and keeps what is sound. The next backup stores it afresh."
    request={() => ({ ref: store.id })}
  />
);

const Delete = ({ store: { id, name, backups = 0 } }: Props): ReactNode => (
  <Action
    route={routes.deleteStore}
    label="Delete"
    look="destructive"
    question={`Delete the store ${name}?`}
    effect="drover forgets it and its key. Its repository stays, but can be read only with a key that you have kept."
    request={(values) => ({ ref: id, query: { force: values.flag('force') || undefined } })}
    leavesFor="/stores"
  >
    {backups > 0 && <FlagField name="force" label={`Forget its ${counted(backups, 'backup')} too`} required />}
  </Action>
);

export const StoreActions = ({ store }: Props): ReactNode => (
  <>
    <ShowKey store={store} />
    <Change store={store} />
    <Check store={store} />
    <Scan store={store} />
    <Copy store={store} />
    {useIsAdmin() && (
      <Action
        route={routes.createBackup}
        label="Back up the control plane"
        request={() => ({ body: { controlPlane: true, store: store.id } })}
        leavesFor={backupPath}
      />
    )}
    <Prune store={store} />
    {store.damaged && <Repair store={store} />}
    <Delete store={store} />
  </>
);
