import { type ReactNode, useMemo } from 'react';
import { routes, VOLUME_STATES, type VolumeView } from '#libs/contract';
import { everyItem, useInScope } from '../live/reads';
import { useOffers } from '../parts/action';
import { ChoiceFilter, Filtered } from '../parts/filters';
import { Empty, Loaded, Page } from '../parts/page';
import type { Search } from '../parts/search';
import { useSearch } from '../shell/scope';
import { CreateVolume } from './actions';
import { VolumeTable } from './volume-table';

const SEARCH: Search<VolumeView> = {
  noun: 'volume',
  hint: 'Search by name, instance, pool or host',
  states: VOLUME_STATES.filter((state) => state !== 'destroyed'),
  textsOf: (each) => [each.name, each.instance, each.pool, each.host, each.project],
};

function Found({ volumes }: Readonly<{ volumes: readonly VolumeView[] }>): ReactNode {
  const mayCreate = useOffers()(routes.createVolume);
  const [get] = useSearch();
  const chosen = get('pool');
  const shown = useMemo(() => volumes.filter(({ pool }) => pool === (chosen ?? pool)).reverse(), [volumes, chosen]);
  if (volumes.length === 0) {
    return (
      <Empty title="No volumes" command={mayCreate && 'drover volume create data --size 10G'}>
        A volume is one disk. One that you create by itself outlives any instance.
      </Empty>
    );
  }
  const pools = [...new Set(volumes.map(({ pool }) => pool))].map((pool) => [pool, pool] as const);
  const byPool = <ChoiceFilter name="pool" label="Pool" choices={[['', 'Any pool'], ...pools]} />;
  return (
    <Filtered search={SEARCH} among={shown} more={byPool}>
      {(found) => <VolumeTable volumes={found} />}
    </Filtered>
  );
}

export function VolumesPage(): ReactNode {
  const read = useInScope('volumes', (client, query, signal) =>
    everyItem(client, routes.listVolumes, { query, signal }),
  );
  return (
    <Page title="Volumes" actions={<CreateVolume />}>
      <Loaded read={read}>{(volumes) => <Found volumes={volumes} />}</Loaded>
    </Page>
  );
}
