// The hardware of `--os windows`, as a Linux guest sees it. Each test starts where the last one ended.
import { readFileSync } from 'node:fs';
import { ensureTinyImage } from '../../apps/launcher/setup/tiny-image';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { controllerOf, hoursAheadOf, nicDriverOf, pageOf, pointAt, qmp } from '../support/devices';
import { eventually } from '../support/eventually';
import { bootOf, RealHost, sh } from '../support/guests';
import { makeDataIso } from '../support/isos';
import { makeTpmToolsIso, withTpmTools } from '../support/tpm-tools';

jest.setTimeout(900_000);
const BOOT_MS = 600_000;

const cluster = sharedCluster();
const { ok } = cliOf(cluster);
const inGuest = (script: string) => sh(cluster, 'win', script);
const shown = (name = 'win') => cluster.api.get(`/v1/instances/${name}`);

const VARIABLES = '/sys/firmware/efi/efivars';
const OWN_VARIABLE = `${VARIABLES}/Own-12345678-1234-1234-1234-123456789abc`;
const LOADER = '/mnt/EFI/BOOT/BOOTX64.EFI';

const secureBootVariable = () => inGuest(`cat ${VARIABLES}/SecureBoot-* | od -An -tu1 -j4`);
const onBootPartition = (script: string) => inGuest(`set -e; mount /dev/[sv]da3 /mnt; ${script}; umount /mnt`);
const awaitBoot = () => eventually(() => inGuest('true'), BOOT_MS);

/** Windows would keep its hardware clock in local time as drover sets the time. Linux would put UTC there. */
const SPARE_THE_HARDWARE_CLOCK = 'rm /sbin/hwclock; echo "#!/bin/sh" >/sbin/hwclock; chmod +x /sbin/hwclock';

let tokyo: RealHost;

async function expectItsDevices(x: number): Promise<void> {
  expect(await secureBootVariable()).toBe('1');
  expect(await controllerOf(cluster, 'win', 'ata-QEMU_HARDDISK_root')).toBe('ahci');
  expect(await nicDriverOf(cluster, 'win')).toBe('e1000e');
  expect(await pageOf(cluster, 'win')).toContain('Hello from win');
  expect(await pointAt(cluster, 'win', 'USB Tablet', x)).toBe(x);
  expect(await inGuest('mount -r -t iso9660 /dev/sr0 /mnt && cat /mnt/label && umount /mnt')).toBe('setup');
  expect(await inGuest(`${withTpmTools('/dev/sr1')} tpm2 getcap properties-fixed`)).toContain('value: "2.0"');
  expect(await hoursAheadOf(cluster, 'win', 'hardware')).toBe(9);
}

beforeAll(async () => {
  tokyo = await RealHost.join(cluster, 'tokyo', [], { TZ: 'Asia/Tokyo' });
  await ok('image upload base', await ensureTinyImage(() => undefined));
  await ok('image upload setup', await makeDataIso(cluster.scratch, 'setup'));
  await ok('image upload tools', await makeTpmToolsIso(cluster.scratch));
});

test('it has all that the installer of Windows 11 asks for', async () => {
  await ok('vm create win --os windows --image base --cdrom setup --cdrom tools --forward 80');
  await awaitBoot();
  await expectItsDevices(1000);
  expect(await inGuest('nproc')).toBe('2');
  expect(Number(await inGuest(`awk '/MemTotal/ { print $2 }' /proc/meminfo`))).toBeGreaterThan(3.75 * 2 ** 20);
});

test('its processor has the enlightenments on record, which emulation does not show to the guest', async () => {
  const { hyperv } = (await shown()).hardware;
  expect(hyperv).toEqual(expect.arrayContaining(['relaxed', 'vapic', 'spinlocks', 'time']));
  const [{ 'qom-path': path }] = await qmp(cluster, 'win', 'query-cpus-fast');
  for (const name of hyperv) {
    const value = await qmp(cluster, 'win', 'qom-get', { path, property: `hv-${name}` });
    expect(value).toBe(name === 'spinlocks' ? 8191 : true);
  }
  expect(readFileSync(`/proc/${tokyo.guests[0]}/cmdline`, 'utf8')).toContain('property=secure,value=on');
});

test('it migrates to another zone and resumes there, and only its system clock is set', async () => {
  await RealHost.join(cluster, 'lima', [], { TZ: 'America/Lima' });
  await inGuest(`${SPARE_THE_HARDWARE_CLOCK}; printf '\\7\\0\\0\\0kept' >${OWN_VARIABLE}`);
  const boot = await bootOf(cluster, 'win');
  await ok('vm migrate win --to lima');
  await expectItsDevices(2000);
  await ok('vm suspend win');
  await ok('vm resume win');
  await expectItsDevices(3000);
  expect(await hoursAheadOf(cluster, 'win', 'system')).toBe(0);
  expect(await bootOf(cluster, 'win')).toBe(boot);
});

test('a loader without its signature is refused', async () => {
  // The fifth entry in a program's table of contents says where its signatures are.
  const entry = `$(($(od -An -tu4 -j60 -N4 ${LOADER}) + 24 + 112 + 4 * 8))`;
  await onBootPartition(
    `cp ${LOADER} /signed; dd if=/dev/zero of=${LOADER} bs=1 count=8 seek=${entry} conv=notrunc status=none`,
  );
  await ok('vm stop win');
  await ok('vm start win');
  await eventually(async () => expect(await ok('vm log win')).toMatch(/HARDDISK.*Access Denied/), BOOT_MS);
  await ok('vm stop win --force');
});

test('with Secure Boot off that loader boots, with its variables, and with the clock of its first host', async () => {
  await ok('vm set win --no-secure-boot --memory 512M --cores 1');
  await ok('vm start win');
  await awaitBoot();
  expect(await secureBootVariable()).toBe('0');
  expect(await inGuest(`cat ${OWN_VARIABLE} | tail -c 4`)).toBe('kept');
  expect([(await shown()).host, await hoursAheadOf(cluster, 'win', 'hardware')]).toEqual(['lima', 9]);
});

test('Secure Boot comes back on, and it changes to virtio, as after an install of drivers', async () => {
  await onBootPartition(`cp /signed ${LOADER}`);
  await ok('vm stop win');
  await ok('vm set win --secure-boot --disk-bus virtio --nic-model virtio');
  await ok('vm start win');
  await awaitBoot();
  expect(await secureBootVariable()).toBe('1');
  expect(await inGuest(`cat ${OWN_VARIABLE} | tail -c 4; cat /sys/block/vda/serial`)).toBe('keptroot');
  expect(await nicDriverOf(cluster, 'win')).toBe('virtio_net');
});

test('an image of it remembers what its system needs', async () => {
  await ok('vm stop win');
  await ok('vm set win --nic-model e1000e');
  await ok('image create golden --from win');
  expect(await ok('image show golden')).toContain('windows, virtio disks, e1000e NICs, Secure Boot, a TPM');
  await ok('vm create copy --image golden --no-wait');
  const needs = { os: 'windows', firmware: 'uefi', secureBoot: true, tpm: true, diskBus: 'virtio', nicModel: 'e1000e' };
  expect(await shown('copy')).toMatchObject(needs);
  await ok('vm destroy copy --yes');
});

test('Secure Boot is turned on for a guest that has booted without it, which keeps its variables', async () => {
  await ok('vm destroy win --yes');
  await ok('vm create win --image base --firmware uefi --memory 512M');
  await awaitBoot();
  await inGuest(`printf '\\7\\0\\0\\0kept' >${OWN_VARIABLE}; ! ls ${VARIABLES}/PK-* 2>/dev/null`);
  await ok('vm stop win');
  await ok('vm set win --secure-boot');
  await ok('vm start win');
  await awaitBoot();
  expect([await secureBootVariable(), await inGuest(`cat ${OWN_VARIABLE} | tail -c 4`)]).toEqual(['1', 'kept']);
});
