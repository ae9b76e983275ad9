import type { VolumeView } from '#libs/contract';
import { age, aside, guestPathOf, locationOf, moment, sizeOf, volumeCondition, volumeOptionsOf } from '#libs/notation';
import { type Line, sheet, table } from '../core/output';

/** Ages count up to `now`. */
export const volumeTableAt = (now: number): ((items: readonly VolumeView[]) => Line[]) =>
  table<VolumeView>({
    NAME: ({ name }) => name,
    STATE: volumeCondition,
    SIZE: sizeOf,
    POOL: ({ pool }) => pool,
    HOST: ({ host }) => host,
    INSTANCE: ({ instance }) => instance,
    AGE: ({ createdAt }) => age(createdAt, now),
    OPTIONS: volumeOptionsOf,
  });

export const volumeSheet = (volume: VolumeView): Line[] =>
  sheet({
    Name: volume.name,
    State: volumeCondition(volume),
    Job: volume.job,
    Size: sizeOf(volume),
    Pool: volume.pool,
    Host: volume.host,
    Instance: volume.instance,
    'In the guest': guestPathOf(volume),
    Image: volume.image,
    Options: volumeOptionsOf(volume),
    Project: volume.project,
    Created: moment(volume.createdAt),
    Id: volume.id,
  });

/** Such as `10 GiB in local on host-1`. */
export const sizeAndLocationOf = (volume: VolumeView): string =>
  [sizeOf(volume) ?? [], `in ${locationOf(volume)}`].flat().join(' ');

/** Such as `data is attached to web-1 (10 GiB in local on host-1)`. */
export const volumeStatusLine = (volume: VolumeView): Line => [
  `${volume.name} is `,
  volumeCondition(volume),
  volume.state === 'attached' ? ` to ${volume.instance ?? ''}` : '',
  volume.state === 'destroyed' ? '' : aside(sizeAndLocationOf(volume)),
];
