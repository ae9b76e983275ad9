import { Plus } from 'lucide-react';
import { type ReactNode, useDeferredValue, useMemo } from 'react';
import { type InventoryRow, routes } from '#libs/contract';
import { STATES } from '#libs/notation';
import { useInventory } from '../live/reads';
import { useOffers } from '../parts/action';
import { Filtered } from '../parts/filters';
import { ScopedLink } from '../parts/links';
import { Empty, Loaded, Page } from '../parts/page';
import { matcherOf } from '../parts/search';
import { useSearch } from '../shell/scope';
import { InstanceTable } from './instance-table';

const LISTED_STATES = STATES.filter((state) => state !== 'destroyed');

export const CreateLink = (): ReactNode =>
  useOffers()(routes.createInstance) && (
    <ScopedLink path="/instances/new" className="button primary">
      <Plus />
      Create instance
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
  const [get] = useSearch();
  const [search, state] = [useDeferredValue(get('q') ?? ''), get('state')];
  const found = useMemo(() => {
    const matches = matcherOf<InventoryRow>(search, (each) => [each.name, each.host, each.group, each.project]);
    const isFound = (each: InventoryRow): boolean => each.id === search.trim() || matches(each);
    return instances.filter((each) => (state ?? each.state) === each.state && isFound(each)).reverse();
  }, [instances, search, state]);
  if (instances.length === 0) return <NoInstances />;
  return (
    <Filtered
      noun="instance"
      hint="Search by name, host, group or label"
      states={LISTED_STATES}
      found={found.length}
      of={instances.length}
    >
      <InstanceTable instances={found} />
    </Filtered>
  );
}

export const InstancesPage = (): ReactNode => (
  <Page title="Instances" actions={<CreateLink />}>
    <Loaded read={useInventory()}>{(instances) => <Found instances={instances} />}</Loaded>
  </Page>
);
