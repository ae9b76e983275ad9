// Every job on a running guest's disks, with those on the other buses. The files beside this one try each at length on virtio.
import { blocksAt, filled, serve, TestBackup } from '../guest/filling.testing';
import { type TestHost, TestHosts } from '../hosts.testing';
import { Series } from '../backups/backups.testing';
import { Move, type Placed, suspend } from '../migration/moves.testing';
import {
  attachJob,
  bootWith,
  copyIn,
  current,
  detachJob,
  devicesOf,
  diskNamesOf,
  jobOf,
  kill,
  moveJob,
  newDisk,
  perform,
  qmp,
  read,
  runWith,
  snapshot,
  write,
} from './disks.testing';

const MIB = 2 ** 20;

const hosts = new TestHosts();
let here: TestHost;
let there: TestHost;

beforeAll(async () => {
  [here, there] = [await hosts.add(), await hosts.add()];
});
afterAll(() => hosts.remove());

describe.each(['scsi', 'sata'] as const)('on %s', (diskBus) => {
  test('nine disks are snapshotted, backed up, grown, moved, suspended and migrated', async () => {
    const disks = ['root', ...'abcdefgh'].map((name) => newDisk(name, { sizeMiB: 2 }));
    const last = { ...disks.at(-1)!, exists: true };
    let guest: Placed = await bootWith(here, disks, { diskBus });
    await write(guest, 'h', 0, 1);
    await snapshot(guest, [last], 's1');
    const series = new Series();
    expect(await series.backUp(here, [last])).toEqual([null]);
    await write(guest, 'h', 16, 2);
    expect(await series.backUp(here, [last])).toEqual([[1]]);
    expect(series.cells('h')).toEqual([1, 2]);

    await perform(guest, jobOf(guest, 'grow', [{ ...disks[1]!, exists: true, sizeMiB: 3 }]));
    await perform(guest, moveJob(guest, 'root', 'shared'));
    await write(guest, 'root', 0, 3);
    guest = { host: here, run: await suspend(current(guest)) };
    await here.boot(guest.run);
    await write(guest, 'g', 0, 4);
    const copies = guest.run.spec.disks.map((disk) => (disk.name === 'root' ? disk : copyIn('local', disk)));
    guest = await Move.whole(guest, there, copies);

    expect(await diskNamesOf(guest)).toEqual([...'abcdefgh', 'root']);
    expect((await devicesOf(guest)).get('a')!.bytes).toBe(3 * MIB);
    for (const [name, byte] of Object.entries({ h: 1, root: 3, g: 4 }))
      expect(await read(guest, name, 1)).toEqual([byte]);
    await kill(guest);
  });

  test('a guest runs on a disk that is still being restored', async () => {
    const backup = new TestBackup(4 * MIB, blocksAt([1, 3]));
    const release = backup.holdBack(3);
    const disk = backup.disk('root');
    const guest = runWith(here, [disk], { diskBus });
    here.start(guest.run);
    const worker = await serve(guest, disk, backup);
    await here.reaches(guest.run, 'running');
    release();
    await filled(guest, disk);
    await worker.ended;
    expect((await read(guest, 'root', 17)).at(-1)).toBe(2);
    await kill(guest);
  });
});

test('SCSI disks come and go while the guest runs, and it migrates with those that it has then', async () => {
  const [root, first, second] = ['root', 'a', 'b'].map((name) => newDisk(name, { storage: 'shared' }));
  const guest = await bootWith(here, [root!, first!], { diskBus: 'scsi' });
  await perform(guest, attachJob(guest, second!));
  await write(guest, 'b', 0, 1);
  await perform(guest, detachJob(guest, first!));
  const moved = await Move.whole(current(guest), there);
  expect(await diskNamesOf(moved)).toEqual(['b', 'root']);
  const { path } = (await devicesOf(moved)).get('b')!;
  expect(await qmp(moved, 'qom-get', { path, property: 'scsi-id' })).toBe(2);
  expect(await read(moved, 'b', 1)).toEqual([1]);
  await bootWith(here, [{ ...first!, name: 'root', exists: true }]);
});

test('a SATA disk is not attached to a guest that runs', async () => {
  const guest = await bootWith(here, [newDisk('root')], { diskBus: 'sata' });
  await expect(perform(guest, attachJob(guest, newDisk('a')))).rejects.toThrow('Stop the guest');
  expect(await diskNamesOf(guest)).toEqual(['root']);
});
