// A Linux guest that writes without a pause, through the jobs on its SCSI or SATA disks.
import { join } from 'node:path';
import { backUp, restore } from '../support/backups';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { controllerOf, pointAt, qmp } from '../support/devices';
import { eventually } from '../support/eventually';
import { bootOf, sh } from '../support/guests';

jest.setTimeout(900_000);

const cluster = sharedCluster(['--hosts', '2']);
const { ok } = cliOf(cluster);

const BUSES = [
  { bus: 'scsi', prefix: 'scsi-0QEMU_QEMU_HARDDISK_', driver: 'virtio_scsi' },
  { bus: 'sata', prefix: 'ata-QEMU_HARDDISK_', driver: 'ahci' },
];

/** Each count is read back from the disk before the next is written. */
const writerOn = (disk: string): string => `(
  n=0
  while n=$((n + 1)); printf '%511d\\n' $n | dd of=${disk} bs=512 seek=$((n % 64)) oflag=direct status=none; do
    [ $(dd if=${disk} bs=512 skip=$((n % 64)) count=1 iflag=direct status=none) = $n ] || break
    echo $n >>/run/counts
    sleep 0.05
  done
) >/dev/null 2>&1 &`;

beforeAll(() => ok('store create vault --url', join(cluster.scratch, 'vault')));

describe.each(BUSES)('a guest on $bus, each test going on from the last', ({ bus, prefix, driver }) => {
  const inGuest = (script: string, name = bus) => sh(cluster, name, script);
  const pathOf = (disk: string): string => `/dev/disk/by-id/${prefix}${disk}`;
  const inSys = (disk: string): string => `/sys/block/$(basename $(readlink ${pathOf(disk)}))`;

  async function expectWriting(): Promise<void> {
    const count = () => inGuest('wc -l </run/counts');
    const before = await count();
    await eventually(async () => expect(await count()).not.toBe(before));
  }

  afterAll(() => ok(`vm destroy ${bus} --yes --purge`));

  test('finds nine disks by their names, and has a tablet', async () => {
    const disks = [...'abcdefgh'].map((name) => `--disk ${name}=8M`).join(' ');
    await ok(`vm create ${bus} --image tiny --disk-bus ${bus} ${disks}`);
    for (const disk of ['root', 'e', 'h']) expect(await controllerOf(cluster, bus, prefix + disk)).toBe(driver);
    expect(await ok(`volume show ${bus}.h`)).toContain(pathOf('h'));
    expect(await pointAt(cluster, bus, 'Virtio Tablet', 1234)).toBe(1234);
    await inGuest(`echo kept >${pathOf('g')}; sync; : >/run/counts; ${writerOn(pathOf('h'))}`);
    await expectWriting();
  });

  test(bus === 'scsi' ? 'discards' : 'is offered no TRIM', async () => {
    if (bus === 'sata') return expect(await inGuest(`cat ${inSys('a')}/queue/discard_max_bytes`)).toBe('0');
    const script = `yes | head -c 1048576 >${pathOf('a')}; sync; blkdiscard ${pathOf('a')}`;
    expect(await inGuest(`${script}; head -c 1048576 ${pathOf('a')} | tr -d '\\0' | wc -c`)).toBe('0');
  });

  test('waits at a full disk, and loses no write', async () => {
    const nodes = await qmp(cluster, bus, 'query-named-block-nodes', { flat: true });
    const file = nodes.find((node: any) => node.drv === 'file' && node['node-name'].startsWith('disk8-'))['node-name'];
    const fault = { event: 'write_aio', errno: 28, once: true };
    const reopenOn = (node: string) =>
      qmp(cluster, bus, 'blockdev-reopen', { options: [{ driver: 'qcow2', 'node-name': 'disk8', file: node }] });
    await qmp(cluster, bus, 'blockdev-add', {
      driver: 'blkdebug',
      'node-name': 'full',
      image: file,
      'inject-error': [fault],
    });
    await reopenOn('full');
    await eventually(async () => expect(await cluster.api.history(bus)).toContain('paused'));
    await cluster.api.reaches(bus, 'running');
    await expectWriting();
    await reopenOn(file);
    await qmp(cluster, bus, 'blockdev-del', { 'node-name': 'full' });
  });

  test('goes on through snapshots, a backup, a move, a suspend and a migration', async () => {
    const boot = await bootOf(cluster, bus);
    for (const line of [
      `snapshot create ${bus} s1 --memory`,
      `backup create ${bus} --store vault`,
      `volume move ${bus}.h --pool shared`,
      `vm suspend ${bus}`,
      `vm resume ${bus}`,
      `vm migrate ${bus}`,
    ]) {
      await ok(line);
      if (!line.includes('suspend')) await expectWriting();
    }
    expect(await bootOf(cluster, bus)).toBe(boot);
  });

  test('sees that a disk has grown, after a look on SCSI and a reboot on SATA', async () => {
    await ok(`volume set ${bus}.b --size 16M`);
    await inGuest(bus === 'scsi' ? `echo 1 >${inSys('b')}/device/rescan` : 'reboot -d 2 >/dev/null 2>&1 &');
    await eventually(async () => expect(await inGuest(`cat ${inSys('b')}/size`)).toBe('32768'), 300_000);
  });

  if (bus === 'scsi') {
    test('gives up a disk and takes it back', async () => {
      await ok('snapshot delete scsi s1');
      await ok('volume detach scsi.g');
      await eventually(() => inGuest(`[ ! -e ${pathOf('g')} ]`));
      await ok('volume attach scsi.g scsi');
      await eventually(async () => expect(await inGuest(`head -c 4 ${pathOf('g')}`)).toBe('kept'));
      await expectWriting();
    });
  }

  test('is restored on the same bus, and runs at once', async () => {
    const { id } = await backUp(cluster.api, { instance: bus, store: 'vault' });
    await restore(cluster.api, id, { name: 'back', instant: true });
    expect(await inGuest(`head -c 4 ${pathOf('g')}`, 'back')).toBe('kept');
    await ok('vm destroy back --yes --purge');
  });
});
