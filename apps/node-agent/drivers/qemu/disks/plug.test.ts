import { TestHosts, type TestHost, rerun, until } from '../hosts.testing';
import { Move, type Placed, suspend } from '../migration/moves.testing';
import {
  after,
  attachJob,
  bootWith,
  current,
  detachJob,
  detachWillingly,
  devicesFor,
  devicesOf,
  dieAfter,
  diskNamesOf,
  filesOpenIn,
  jobOf,
  kill,
  letGo,
  newDisk,
  nodeCountOf,
  perform,
  read,
  snapshot,
  steerTo,
  wasAskedFor,
  write,
} from './disks.testing';

const hosts = new TestHosts();
let here: TestHost;

beforeAll(async () => {
  here = await hosts.add();
});
afterAll(() => hosts.remove());
afterEach(() => jest.restoreAllMocks());

const shared = (name: string) => newDisk(name, { storage: 'shared' });
const bytesOf = async (guest: Placed, name: string) => (await devicesOf(guest)).get(name)!.bytes;

test('a guest whose disks have changed is suspended, resumed and migrated as it is now', async () => {
  const [root, a, b, c] = [shared('root'), shared('data-a'), shared('data-b'), shared('data-c')] as const;
  const first = await bootWith(here, [root, a]);
  for (const disk of [c, b]) await perform(first, attachJob(first, disk));
  await write(first, 'data-b', 0, 2);
  await write(first, 'data-c', 0, 3);
  await detachWillingly(first, a);
  await perform(first, jobOf(first, 'grow', [{ ...b, sizeMiB: 16 }]));
  await here.sees(first.run, 'its new spec', (status) => 'spec' in status && status.spec?.disks[2]?.sizeMiB === 16);
  await here.restartAgent();
  const { spec } = current(first).run;
  expect(spec.disks.map(({ name }) => name)).toEqual(['root', 'data-c', 'data-b']);
  expect(spec.hardware?.devices).toEqual(devicesFor([root, b, c]));

  // The log may have the disks in another order.
  const inOrder = [0, 2, 1].map((index) => ({ ...spec.disks[index]!, exists: true }));
  const copies = inOrder.map((disk) => ({ ...disk, id: `${disk.id}-2`, storage: 'local' }));
  const moved = await Move.whole(current(first), await hosts.add(), copies);
  const resumed = { host: moved.host, run: await suspend(moved) };
  await resumed.host.boot(resumed.run);
  expect([await read(resumed, 'data-b', 1), await read(resumed, 'data-c', 1)]).toEqual([[2], [3]]);
  expect(await bytesOf(resumed, 'data-b')).toBe(16 << 20);
  await kill(resumed);
});

test('a disk that is detached is closed, and another guest can have it at once', async () => {
  const [one, two] = [await bootWith(here, [newDisk('root')]), await bootWith(here, [newDisk('root')])];
  const [disk, nodes] = [newDisk('data-a'), await nodeCountOf(one)];
  const job = attachJob(one, disk);
  await perform(one, job);
  await write(one, 'data-a', 1, 9);
  await snapshot(one, [disk], 's1');
  await perform(one, { ...job, cancel: true });
  await expect(perform(two, attachJob(two, disk))).rejects.toThrow(/lock/);
  expect(filesOpenIn(two)).not.toContain(disk.id);
  expect(current(two).run.spec).toEqual(two.run.spec);

  await detachWillingly(one, disk);
  expect(await nodeCountOf(one)).toBe(nodes);
  expect(filesOpenIn(one)).not.toContain(disk.id);
  await perform(one, detachJob(one, disk));
  await perform(two, attachJob(two, disk));
  expect(await read(two, 'data-a', 2)).toEqual([0, 9]);
  await Promise.all([one, two].map(kill));
});

test('an attach that QEMU refuses, or that is cancelled, leaves the disk closed', async () => {
  const guest = await bootWith(here, [newDisk('root'), newDisk('data-a')]);
  const [disk, nodes] = [newDisk('same-slot-a'), await nodeCountOf(guest)];
  const devices = { ...devicesFor([disk, disk]), 'disk:data-a': '00:10.0' };
  await expect(perform(guest, jobOf(guest, 'attach', [disk], { devices }))).rejects.toThrow('not available');
  await expect(perform(guest, { ...attachJob(guest, newDisk('data-b')), cancel: true })).rejects.toThrow('cancelled');
  await expect(perform(guest, attachJob(guest, newDisk('data-a')))).rejects.toThrow('already');
  expect(await nodeCountOf(guest)).toBe(nodes);
  expect(filesOpenIn(guest)).not.toContain(disk.id);
  await until('its record', () => current(guest).run.spec.disks.length === 2);
  await kill(guest);
});

test('a detach that the guest ignores fails, and a disk that it lets go of later is plugged in again', async () => {
  const disk = newDisk('data-a');
  const guest = await bootWith(here, [newDisk('root'), disk]);
  await write(guest, 'data-a', 0, 5);
  const detaching = perform(guest, detachJob(guest, disk));
  await wasAskedFor(guest, 'data-a');
  const now = performance.now.bind(performance);
  jest.spyOn(performance, 'now').mockImplementation(() => now() + 30_000);
  await expect(detaching).rejects.toThrow('The guest did not let go of the disk data-a within 30 s.');
  jest.restoreAllMocks();

  const { path } = (await devicesOf(guest)).get('data-a')!;
  await letGo(guest, 'data-a');
  await until('a new device', async () => ((await devicesOf(guest)).get('data-a')?.path ?? path) !== path);
  expect(await read(guest, 'data-a', 1)).toEqual([5]);
  await kill(guest);
});

test.each(['blockdev-add', 'device_add'])('an attach is finished by the next agent after %s', async (command) => {
  const guest = await bootWith(here, [newDisk('root')]);
  const disk = newDisk('data-a');
  const job = attachJob(guest, disk);
  await dieAfter(command, guest, job);
  await steerTo(guest, 'running');
  await perform(guest, job);
  await write(guest, 'data-a', 0, 1);

  const undo = detachJob(guest, disk);
  void wasAskedFor(guest, 'data-a').then(() => letGo(guest, 'data-a'));
  await dieAfter('x-debug-query-block-graph', guest, undo);
  await steerTo(guest, 'running');
  await until('the disk to be back', async () => (await diskNamesOf(guest)).includes('data-a'));
  await detachWillingly(guest, disk);
  expect(filesOpenIn(guest)).not.toContain(disk.id);
  await kill(guest);
});

test('a paused guest gets a disk and a new size, but cannot let go of one', async () => {
  const guest = await bootWith(here, [newDisk('root')]);
  const disk = newDisk('data-a');
  await steerTo(guest, 'paused');
  await perform(guest, attachJob(guest, disk));
  await perform(guest, jobOf(guest, 'grow', [{ ...disk, sizeMiB: 9 }]));
  await perform(guest, jobOf(guest, 'grow', [{ ...disk, sizeMiB: 4 }]));
  await expect(perform(guest, detachJob(guest, disk))).rejects.toThrow('The guest is paused');
  expect([await bytesOf(guest, 'data-a'), await here.qemuState(guest.run)]).toEqual([9 << 20, 'paused']);
  await kill(guest);
});

test('hardware of version 1 grows, and takes no disk', async () => {
  const root = newDisk('root');
  const guest = await bootWith(here, [root], { hardware: undefined });
  await perform(guest, jobOf(guest, 'grow', [{ ...root, sizeMiB: 9 }]));
  await expect(perform(guest, attachJob(guest, newDisk('data-a')))).rejects.toThrow('Stop the guest');
  expect([await bytesOf(guest, 'root'), await diskNamesOf(guest)]).toEqual([9 << 20, ['root']]);
  await kill(guest);
});

test('the jobs of a guest that stops do what is left to do', async () => {
  const [root, a, b] = [newDisk('root'), newDisk('data-a'), newDisk('data-b')] as const;
  const guest = await bootWith(here, [root, a]);
  const detaching = perform(guest, detachJob(guest, a));
  await wasAskedFor(guest, 'data-a');
  process.kill(here.pidOf(guest.run), 'SIGKILL');
  await detaching;
  await perform(guest, attachJob(guest, b));
  await perform(guest, jobOf(guest, 'grow', [{ ...b, sizeMiB: 12 }]));
  const hardware = { ...guest.run.spec.hardware!, devices: devicesFor([root, b]) };
  const next = { host: here, run: rerun(guest.run, { disks: [root, { ...b, exists: true }], hardware }) };
  await here.boot(next.run);
  expect(await bytesOf(next, 'data-b')).toBe(12 << 20);
  await kill(next);
});

test.each(['snapshot', 'clone'] as const)('a %s whose guest dies half way is finished without it', async (kind) => {
  const disks = [newDisk('root'), newDisk('data-a')];
  const guest = await bootWith(here, disks);
  await write(guest, 'data-a', 0, 1);
  await steerTo(guest, 'paused');
  after('blockdev-add', () => process.kill(here.pidOf(guest.run), 'SIGKILL'));
  const targets = disks.map(({ name }) => newDisk(name));
  await perform(guest, jobOf(guest, kind, disks, kind === 'clone' ? { targets } : { tag: 's' }));
  const found = await here.driver.describeDisks([...disks, ...targets]);
  expect(found.map(({ snapshots }) => snapshots.map(({ tag }) => tag).join())).toEqual(
    kind === 'clone' ? ['', '', '', ''] : ['s', 's'],
  );
});
