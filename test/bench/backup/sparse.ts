// Debian on a disk of 1 TiB. The memory is that of all of `drover up`, of which the worker is a part.
import { routes } from '#libs/contract';
import { peakMemoryMiB } from '../cluster';
import { seconds } from '../report';
import { backUp, restoreMs, uploadDebian, withRoomyCluster } from './steps';

export const sparse = (): Promise<object> =>
  withRoomyCluster(async ({ client, up }) => {
    await uploadDebian(client);
    await client.call(routes.createVolume, { body: { name: 'large', sizeMiB: 2 ** 20, image: 'debian' } });
    const peakBeforeMiB = peakMemoryMiB(up.pid);
    const first = await backUp(client, { volume: 'large' });
    const next = await backUp(client, { volume: 'large' });
    const restoreSeconds = seconds(await restoreMs(client, next.id, 'restored'));
    return {
      ...{ firstSeconds: seconds(first.ms), nextSeconds: seconds(next.ms), restoreSeconds },
      ...{ peakBeforeMiB, peakMiB: peakMemoryMiB(up.pid) },
    };
  });
