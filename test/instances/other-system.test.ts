// A guest that is given no virtio disk or NIC, through the command line. Each test starts where the last one ended.
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { controllerOf, hoursAheadOf, nicDriverOf, pageOf, pointAt } from '../support/devices';
import { bootOf } from '../support/guests';

const cluster = sharedCluster(['--hosts', '2']);
const { ok, fails } = cliOf(cluster);

async function expectItsDevices(x: number): Promise<void> {
  expect(await controllerOf(cluster, 'bsd', 'ata-QEMU_HARDDISK_root')).toBe('ahci');
  expect(await nicDriverOf(cluster, 'bsd')).toBe('e1000e');
  expect(await pageOf(cluster, 'bsd')).toContain('Hello from bsd');
  expect(await pointAt(cluster, 'bsd', 'USB Tablet', x)).toBe(x);
}

test('it has SATA, e1000e, a USB tablet, and a clock in its zone', async () => {
  await ok('vm create bsd --image tiny --os other --clock-zone Asia/Kolkata --forward 80');
  await expectItsDevices(1000);
  expect(await hoursAheadOf(cluster, 'bsd', 'hardware')).toBe(5.5);
});

test('they all work after a migration', async () => {
  const boot = await bootOf(cluster, 'bsd');
  await ok('vm migrate bsd');
  expect(await bootOf(cluster, 'bsd')).toBe(boot);
  await expectItsDevices(2000);
});

test('what it cannot have is refused, with the remedy', async () => {
  await ok('volume create data --size 8M');
  expect(await fails('volume attach data bsd')).toMatch(/has SATA disks.*Stop it first/);
  expect(await fails('vm set bsd --secure-boot')).toMatch(/--secure-boot.*needs the firmware uefi/);
});
