import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { sh } from '../support/guests';
import { Lan } from '../support/lan';

jest.setTimeout(600_000);

const cluster = sharedCluster();
const { ok } = cliOf(cluster);

test('e1000e NICs on a bridge come and go while the guest runs, and pass traffic after a migration', async () => {
  const lan = new Lan(cluster);
  await lan.start();
  const fetchFrom = (address: string) =>
    eventually(async () => {
      expect(await lan.client.run('curl', '-sm5', `http://${address}/`)).toContain('Hello from web');
    });
  const drivers = () =>
    sh(cluster, 'web', 'for nic in /sys/class/net/eth*; do basename $(readlink $nic/device/driver); done');

  await ok('vm create web --image tiny --nic-model e1000e --nic default');
  expect(await drivers()).toBe('e1000e');
  await ok('vm set web --add-nic lan,address=10.9.0.20');
  await fetchFrom('10.9.0.20');
  expect(await drivers()).toBe('e1000e\ne1000e');
  await ok('vm set web --remove-nic default');
  await eventually(async () => expect(await drivers()).toBe('e1000e'));
  await ok('vm migrate web');
  await fetchFrom('10.9.0.20');
});
