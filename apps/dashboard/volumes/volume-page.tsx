import type { ReactNode } from 'react';
import { routes, type VolumeView } from '#libs/contract';
import { guestPathOf, sizeOf, volumeCondition, volumeOptionsOf } from '#libs/notation';
import { BackupsOf } from '../backups/backups-of';
import { JobsAbout } from '../jobs/job-table';
import { useCall } from '../live/reads';
import { HostLink, instancePath, PoolLink, ScopedLink } from '../parts/links';
import { State, Time } from '../parts/marks';
import { Facts, Loaded, Page } from '../parts/page';
import type { Address } from '../shell/scope';
import { VolumeActions } from './actions';
import { ownerOf } from './volume-table';

function Shown({ volume }: Readonly<{ volume: VolumeView }>): ReactNode {
  const { instance, project } = volume;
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
      <BackupsOf kind="volume" subject={volume}>
        {instance !== null && (
          <p className="quiet">
            Backups of a whole instance hold its volumes too.{' '}
            <ScopedLink path={`${instancePath({ project, name: instance })}/backups`}>
              See those of {instance}
            </ScopedLink>
          </p>
        )}
      </BackupsOf>
      <JobsAbout subject={volume} />
    </Page>
  );
}

export const VolumePage = ({ address }: Readonly<{ address: Address }>): ReactNode => (
  <Loaded read={useCall(routes.getVolume, address)}>{(volume) => <Shown key={volume.id} volume={volume} />}</Loaded>
);
