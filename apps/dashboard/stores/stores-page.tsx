import type { ReactNode } from 'react';
import { routes, type StoreView } from '#libs/contract';
import { storeCondition } from '#libs/notation';
import { BackupsSection } from '../backups/section';
import { useList } from '../live/reads';
import { useOffers } from '../parts/action';
import { StoreLink } from '../parts/links';
import { count, State, TimeOrNever } from '../parts/marks';
import { Empty, Loaded } from '../parts/page';
import { byId, type Column, Table } from '../parts/table';
import { useIsAdmin } from '../session/session';
import { useScope } from '../shell/scope';
import { CreateStore } from './actions';
import { StoreWarnings } from './warnings';

const columnsFor = (isAdmin: boolean): readonly (Column<StoreView> | false)[] => [
  { title: 'Name', cell: ({ name }) => <StoreLink name={name} />, order: ({ name }) => name },
  { title: 'State', cell: (store) => <State is={storeCondition(store)} />, widthRem: 8 },
  isAdmin && { title: 'Place', cell: ({ url }) => url, kind: 'minor prose' },
  isAdmin && {
    title: 'Backups',
    cell: ({ backups = 0 }) => count(backups),
    order: ({ backups = 0 }) => backups,
    kind: 'figure',
    widthRem: 7,
  },
  { title: 'Verified', cell: ({ verifiedAt }) => <TimeOrNever of={verifiedAt} />, kind: 'minor', widthRem: 12 },
];

function Found({ stores }: Readonly<{ stores: readonly StoreView[] }>): ReactNode {
  const mayCreate = useOffers()(routes.createStore);
  return (
    <>
      {stores.map(({ id, name, warnings }) => (
        <StoreWarnings key={id} store={name} warnings={warnings} />
      ))}
      <Table label="Stores" rows={stores} columns={columnsFor(useIsAdmin())} keyOf={byId}>
        <Empty title="No stores" command={mayCreate && 'drover store create vault --url /srv/backups'}>
          A store holds backups, in a folder or in an S3 bucket. An admin creates it.
        </Empty>
      </Table>
    </>
  );
}

export const StoresPage = (): ReactNode => (
  <BackupsSection title="Stores" actions={<CreateStore />}>
    <Loaded read={useList(routes.listStores, { at: useScope().at })}>{(stores) => <Found stores={stores} />}</Loaded>
  </BackupsSection>
);
