import type { ReactNode } from 'react';
import { routes, type StoreView } from '#libs/contract';
import { bandwidthOf, scheduleOf, storeCondition } from '#libs/notation';
import { JobsAbout } from '../jobs/job-table';
import { useCall } from '../live/reads';
import { ScopedLink } from '../parts/links';
import { counted, State, Time, TimeOrNever } from '../parts/marks';
import { Facts, Loaded, Notice, Page } from '../parts/page';
import { useIsAdmin } from '../session/session';
import type { Address } from '../shell/scope';
import { StoreActions } from './actions';
import { StoreWarnings } from './warnings';

function Shown({ store }: Readonly<{ store: StoreView }>): ReactNode {
  const { name, url, backups, controlPlaneSchedule: schedule, zone } = store;
  const isAdmin = useIsAdmin();
  const facts = {
    Place: url && <code>{url}</code>,
    Server: store.endpoint,
    Region: store.region,
    Backups: (
      <ScopedLink path="/backups" params={{ store: name }}>
        {backups === undefined ? 'List them' : counted(backups, 'backup')}
      </ScopedLink>
    ),
    Verified: <TimeOrNever of={store.verifiedAt} />,
    Bandwidth: bandwidthOf(store),
    "Control plane's schedule": isAdmin && (schedule === null ? 'never' : scheduleOf({ schedule, zone })),
    Created: <Time of={store.createdAt} />,
  };
  return (
    <Page
      title={name}
      above={<ScopedLink path="/stores">All stores</ScopedLink>}
      beside={<State is={storeCondition(store)} />}
      actions={<StoreActions store={store} />}
    >
      {store.damaged && (
        <Notice tone="bad">
          Some of its data is damaged, so it is not pruned.{' '}
          <ScopedLink path="/backups" params={{ store: name, state: 'damaged' }}>
            List the backups that this affects
          </ScopedLink>
        </Notice>
      )}
      <StoreWarnings store={name} warnings={store.warnings} />
      <Facts facts={facts} />
      {isAdmin && <JobsAbout subject={{ store: name }} />}
    </Page>
  );
}

export const StorePage = ({ address: { ref, query } }: Readonly<{ address: Address }>): ReactNode => (
  <Loaded read={useCall(routes.getStore, { ref, query: { at: query.at } })}>
    {(store) => <Shown key={store.id} store={store} />}
  </Loaded>
);
