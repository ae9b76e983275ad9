import { lazy, type ReactNode } from 'react';
import { Navigate, Route, Routes, useParams } from 'react-router';
import { routes } from '#libs/contract';
import { PlanPage } from './backup-plans/plan-page';
import { PlansPage } from './backup-plans/plans-page';
import { BackupPage } from './backups/backup-page';
import { BackupsPage } from './backups/backups-page';
import { EventsPage } from './events/events-page';
import { GroupPage } from './groups/group-page';
import { GroupsPage } from './groups/groups-page';
import { HostPage } from './hosts/host-page';
import { HostsPage } from './hosts/hosts-page';
import { ImportPage } from './imports/import-page';
import { CreatePage } from './instances/create-page';
import { InstancePage } from './instances/instance-page';
import { InstancesPage } from './instances/instances-page';
import { JobsPage } from './jobs/jobs-page';
import { OverviewPage } from './overview/overview-page';
import { Empty, Page } from './parts/page';
import { PoolPage } from './pools/pool-page';
import { PoolsPage } from './pools/pools-page';
import { ServicePage } from './services/service-page';
import { ServicesPage } from './services/services-page';
import { useMay } from './session/session';
import { type Address, useScope } from './shell/scope';
import { Shell } from './shell/shell';
import { StorePage } from './stores/store-page';
import { StoresPage } from './stores/stores-page';
import { TrashPage } from './trash/trash-page';
import { VolumePage } from './volumes/volume-page';
import { VolumesPage } from './volumes/volumes-page';

const UsagePage = lazy(() => import('./usage/usage-page'));

/** What is shown of one thing must not linger while another loads, so each gets a view of its own. */
function One({ view: View }: Readonly<{ view: (props: Readonly<{ address: Address }>) => ReactNode }>): ReactNode {
  const { project, ref = '' } = useParams();
  const { at } = useScope();
  return <View key={`${project ?? ''}/${ref}`} address={{ ref, query: { project, at } }} />;
}

const NotFound = (): ReactNode => (
  <Page title="Not found">
    <Empty title="There is no such view">It may be misspelt, or not for your role.</Empty>
  </Page>
);

export function Views(): ReactNode {
  const may = useMay();
  return (
    <Routes>
      <Route element={<Shell />}>
        <Route index element={may(routes.getInventory) ? <OverviewPage /> : <Navigate to="/usage" replace />} />
        {may(routes.beginImport) && <Route path="instances/import" element={<ImportPage />} />}
        {may(routes.createInstance) && <Route path="instances/new" element={<CreatePage />} />}
        {may(routes.getInventory) && (
          <>
            <Route path="instances" element={<InstancesPage />} />
            <Route path="instances/:project/:ref/:tab?" element={<One view={InstancePage} />} />
            <Route path="volumes" element={<VolumesPage />} />
            <Route path="volumes/:project/:ref" element={<One view={VolumePage} />} />
            <Route path="pools" element={<PoolsPage />} />
            <Route path="pools/:ref" element={<One view={PoolPage} />} />
            <Route path="backups" element={<BackupsPage />} />
            <Route path="backups/:project?/:ref" element={<One view={BackupPage} />} />
            <Route path="backup-plans" element={<PlansPage />} />
            <Route path="backup-plans/:project/:ref" element={<One view={PlanPage} />} />
            <Route path="stores" element={<StoresPage />} />
            <Route path="stores/:ref" element={<One view={StorePage} />} />
            <Route path="jobs" element={<JobsPage />} />
            <Route path="trash" element={<TrashPage />} />
            <Route path="groups" element={<GroupsPage />} />
            <Route path="groups/:project/:ref" element={<One view={GroupPage} />} />
            <Route path="services" element={<ServicesPage />} />
            <Route path="services/:project/:ref" element={<One view={ServicePage} />} />
          </>
        )}
        {may(routes.listHosts) && (
          <>
            <Route path="hosts" element={<HostsPage />} />
            <Route path="hosts/:ref" element={<One view={HostPage} />} />
          </>
        )}
        <Route path="usage" element={<UsagePage />} />
        <Route path="events" element={<EventsPage />} />
        <Route path="*" element={<NotFound />} />
      </Route>
    </Routes>
  );
}
