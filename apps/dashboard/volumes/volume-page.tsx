import type { ReactNode } from 'react';
import { routes, type VolumeView } from '#libs/contract';
import { guestPathOf, sizeOf, volumeCondition, volumeOptionsOf } from '#libs/notation';
import { JobsAbout } from '../jobs/job-table';
import { useCall } from '../live/reads';
import { HostLink, PoolLink, ScopedLink } from '../parts/links';
import { State, Time } from '../parts/marks';
import { Facts, Loaded, Page } from '../parts/page';
import type { Address } from '../shell/scope';
import { VolumeActions } from './actions';
import { ownerOf } from './volume-table';

function Shown({ volume }: Readonly<{ volume: VolumeView }>): ReactNode {
  const path = guestPathOf(volume);
  const facts = {
    Size: sizeOf(volume),
    Pool: <PoolLink name={volume.pool} />,
    Host: volume.host && <HostLink name={volume.host} />,
    Instance: ownerOf(volume),
    'In the guest': path && <code>{path}</code>,
    Image: volume.image,
    Settings: volumeOptionsOf(volume),
    Project: volume.project,
    Created: <Time of={volume.createdAt} />,
    Id: <code>{volume.id}</code>,
  };
  return (
    <Page
      title={volume.name}
      above={<ScopedLink path="/volumes">All volumes</ScopedLink>}
      beside={<State is={volumeCondition(volume)} />}
      actions={<VolumeActions volume={volume} />}
    >
      <Facts facts={facts} />
      <JobsAbout subject={volume} />
    </Page>
  );
}

export const VolumePage = ({ address }: Readonly<{ address: Address }>): ReactNode => (
  <Loaded read={useCall(routes.getVolume, address)}>{(volume) => <Shown key={volume.id} volume={volume} />}</Loaded>
);
