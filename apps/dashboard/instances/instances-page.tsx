import { Plus } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import { type InventoryRow, routes } from '#libs/contract';
import { STATES } from '#libs/notation';
import { useInventory } from '../live/reads';
import { useOffers } from '../parts/action';
import { Filtered } from '../parts/filters';
import { ScopedLink } from '../parts/links';
import { Empty, Loaded, Page } from '../parts/page';
import { type Search } from '../parts/search';
import { InstanceTable } from './instance-table';

const SEARCH: Search<InventoryRow> = {
  noun: 'instance',
  hint: 'Search by name, host, group or label',
  states: STATES.filter((state) => state !== 'destroyed'),
  textsOf: (each) => [each.name, each.host, each.group, each.project],
};

export const CreateLink = (): ReactNode =>
  useOffers()(routes.createInstance) && (
    <ScopedLink path="/instances/new" className="button primary">
      <Plus />
      Create instance
    </ScopedLink>
  );

const ImportLink = (): ReactNode =>
  useOffers()(routes.beginImport) && (
    <ScopedLink path="/instances/import" className="button">
      Import
    </ScopedLink>
  );

export function NoInstances(): ReactNode {
  const mayCreate = useOffers()(routes.createInstance);
  return (
    <Empty title="No instances" command={mayCreate && 'drover instance create web-1 --image tiny'}>
      An instance is one virtual machine. {mayCreate && 'Create one with the button above, or from a terminal:'}
    </Empty>
  );
}

function Found({ instances }: Readonly<{ instances: readonly InventoryRow[] }>): ReactNode {
  const newestFirst = useMemo(() => instances.toReversed(), [instances]);
  if (instances.length === 0) return <NoInstances />;
  return (
    <Filtered search={SEARCH} among={newestFirst}>
      {(found) => <InstanceTable instances={found} />}
    </Filtered>
  );
}

export const InstancesPage = (): ReactNode => (
  <Page
    title="Instances"
    actions={
      <>
        <ImportLink />
        <CreateLink />
      </>
    }
  >
    <Loaded read={useInventory()}>{(instances) => <Found instances={instances} />}</Loaded>
  </Page>
);
