import { type ReactNode, useMemo } from 'react';
import { type BackupView, routes } from '#libs/contract';
import { backedUpOf, BACKUP_STATES } from '#libs/notation';
import { everyItem, useInScope } from '../live/reads';
import { Action, useOffers } from '../parts/action';
import { ChoiceFilter, Filtered } from '../parts/filters';
import { TextField } from '../parts/form';
import { backupPath } from '../parts/links';
import { Empty, Loaded } from '../parts/page';
import type { Search } from '../parts/search';
import { useIsAdmin } from '../session/session';
import { useScope, useSearch } from '../shell/scope';
import { StoreField } from '../stores/store-field';
import { BackupTable, newestFirst } from './backup-table';
import { BackupsSection } from './section';

const SEARCH: Search<BackupView> = {
  noun: 'backup',
  hint: 'Search by instance, volume, store or plan',
  states: BACKUP_STATES,
  textsOf: (each) => [backedUpOf(each), each.kind, each.store, each.plan, each.project],
};

const choicesOf = (any: string, names: readonly (string | null)[]): (readonly [string, string])[] => [
  ['', any],
  ...[...new Set(names)].flatMap((name) => (name === null ? [] : [[name, name] as const])),
];

function Found({ backups }: Readonly<{ backups: readonly BackupView[] }>): ReactNode {
  const mayCreate = useOffers()(routes.createBackup);
  const [get] = useSearch();
  const [store, plan] = [get('store'), get('plan')];
  const shown = useMemo(
    () =>
      newestFirst(backups.filter((each) => each.store === (store ?? each.store) && each.plan === (plan ?? each.plan))),
    [backups, store, plan],
  );
  if (backups.length === 0) {
    return (
      <Empty title="No backups" command={mayCreate && 'drover backup create web-1'}>
        A backup keeps an instance or a volume as it is at one instant. Its guest goes on running.
      </Empty>
    );
  }
  const [stores, plans] = [backups.map((each) => each.store), backups.map((each) => each.plan)];
  const more = (
    <>
      <ChoiceFilter name="store" label="Store" choices={choicesOf('Any store', stores)} />
      <ChoiceFilter name="plan" label="Plan" choices={choicesOf('Any plan', plans)} />
    </>
  );
  return (
    <Filtered search={SEARCH} among={shown} more={more}>
      {(found) => <BackupTable backups={found} />}
    </Filtered>
  );
}

function BackUp(): ReactNode {
  const { project = 'default' } = useScope();
  return (
    <Action
      route={routes.createBackup}
      label="Back up now"
      look="primary"
      question={`Back up an instance of the project ${project}`}
      request={(values) => ({
        query: { project },
        body: { instance: values.text('instance'), store: values.text('store') },
      })}
      leavesFor={backupPath}
    >
      <TextField name="instance" label="Instance" hint="Its name. It may be running" required />
      <StoreField name="store" label="Store" />
    </Action>
  );
}

export function BackupsPage(): ReactNode {
  const isAdmin = useIsAdmin();
  const read = useInScope('backups', async (client, query, signal) => {
    // Those of the control plane are in no project, and are listed apart.
    const queries = isAdmin && query.allProjects ? [query, { ...query, controlPlane: true }] : [query];
    const lists = queries.map((each) => everyItem(client, routes.listBackups, { query: each, signal }));
    return (await Promise.all(lists)).flat();
  });
  return (
    <BackupsSection title="Backups" actions={<BackUp />}>
      <Loaded read={read}>{(backups) => <Found backups={backups} />}</Loaded>
    </BackupsSection>
  );
}
