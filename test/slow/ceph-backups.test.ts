// Backups and restores of disks in a real Ceph. Each backup is checked against the one before it.
import { randomBytes, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { DiskSpec, JobOrder } from '#libs/control';
import { runProgram } from '#libs/runtime';
import { fill, keeping, Series, TestJob } from '../../apps/node-agent/drivers/qemu/backups/backups.testing';
import { io, jobOf, kill, newDisk, perform, runWith } from '../../apps/node-agent/drivers/qemu/disks/disks.testing';
import { imageAt, type TestHost, TestHosts } from '../../apps/node-agent/drivers/qemu/hosts.testing';
import type { Placed } from '../../apps/node-agent/drivers/qemu/migration/moves.testing';
import { Ceph } from '../support/ceph';

const HALT = 0xf4;

const hosts = new TestHosts();
let ceph: Ceph;
let host: TestHost;
let image: DiskSpec['image'];

beforeAll(async () => {
  [ceph, host] = await Promise.all([Ceph.start(), hosts.add()]);
  await host.driver.provide({ pools: [ceph.order('fast')] });
  const path = join(hosts.root, 'image.qcow2');
  await runProgram('qemu-img', ['create', '-q', '-f', 'qcow2', path, '16M']);
  await runProgram('qemu-io', ['-c', `write -P ${HALT} 0 16M`, path]);
  image = imageAt(path);
});
afterAll(() => hosts.remove().finally(() => ceph.stop()));
afterEach(() => TestJob.endAll());

const inCeph = (name: string, disk: Partial<DiskSpec> = {}): DiskSpec => newDisk(name, { storage: 'fast', ...disk });

async function boot(disks: DiskSpec[]): Promise<Placed> {
  const guest = runWith(host, disks);
  host.start(guest.run);
  const clients = await host.sees(guest.run, 'its clients', (status) => 'clients' in status && status.clients);
  host.steer(guest.run, { want: 'running', clients });
  await host.reaches(guest.run, 'running');
  return guest;
}

const run = (kind: JobOrder['kind'], disks: DiskSpec[], more: Partial<JobOrder> = {}) =>
  perform(runWith(host, disks), jobOf(runWith(host, disks), kind, disks, more));

async function snapshotsOf({ id }: DiskSpec): Promise<string[]> {
  const text = await ceph.admin('rbd', 'snap', 'ls', '--format=json', `vms/project/${id}`);
  return JSON.parse(text).map(({ name }: { name: string }) => name);
}

const range = (from: number, to: number): number[] => Array.from({ length: to - from }, (_, index) => from + index);

test('a guest with disks of both kinds is read as of one instant, and its writes and discards are found', async () => {
  const [disks, series] = [[inCeph('root', { image, sizeMiB: 24 }), newDisk('data-a')], new Series()];
  const guest = await boot(disks);
  expect(await series.backUp(host, disks)).toEqual([null, null]);
  expect(series.cells()).toEqual([...Array(16).fill(HALT), ...Array(8).fill(0)]);

  // A whole object that only the image has, the end of another, and one of its own.
  await io(guest, 'root', 'discard -q 4M 4M');
  await io(guest, 'root', 'discard -q 11M 1M');
  await fill(guest, 'root', 17, 1);
  await fill(guest, 'data-a', 2, 1);
  const job = new TestJob(host, disks, keeping(disks, series.checkpoint!));
  const opened = await job.open();
  await fill(guest, 'root', 17, 2);
  await fill(guest, 'data-a', 2, 2);
  expect([(await opened.cells())[17], (await opened.cells('data-a'))[2]]).toEqual([1, 1]);
  await job.cancel();
  const [root, data] = await series.backUp(host, disks);
  expect(root).toEqual(expect.arrayContaining([...range(4, 8), 11, 17]));
  expect([root!.filter((block) => block < 4 || block >= 20), data]).toEqual([[], [2]]);
  expect(await snapshotsOf(disks[0]!)).toHaveLength(1);

  await io(guest, 'root', 'discard -q 16M 4M');
  disks[0] = { ...disks[0]!, sizeMiB: 30 };
  await perform(guest, jobOf(guest, 'grow', disks.slice(0, 1)));
  await fill(guest, 'root', 29, 3);
  await kill(guest);
  expect((await series.backUp(host, disks))[0]).toEqual(expect.arrayContaining([17, 29]));
  expect(await host.driver.describeDisks(disks.slice(0, 1))).toMatchObject([{ snapshots: [], inUse: false }]);
});

test('checkpoints outlast snapshots, a flattening and a rename, and end with a revert', async () => {
  const series = new Series();
  let disks = [inCeph('root', { image, sizeMiB: 16 })];
  await series.backUp(host, disks);
  const guest = await boot(disks);
  await io(guest, 'root', 'discard -q 4M 4M');
  await kill(guest);
  expect(await run('snapshot', disks, { tag: 'a' })).toMatchObject({ snapshots: [{ tag: 'a' }] });
  await ceph.admin('rbd', 'flatten', '--no-progress', `vms/project/${disks[0]!.id}`);
  disks = [{ ...disks[0]!, id: randomUUID(), formerly: [disks[0]!.id], exists: true }];
  expect((await series.backUp(host, disks))[0]).toEqual(expect.arrayContaining(range(4, 8)));
  expect(await series.backUp(host, disks)).toEqual([[]]);
  await run('revert', disks, { tag: 'a' });
  expect(await snapshotsOf(disks[0]!)).toEqual(['a']);
  expect(await series.backUp(host, disks)).toEqual([null]);
});

test('a restored disk reads back, and its checkpoint neither blocks nor follows a clone, a move or a purge', async () => {
  const [disk, data, series] = [inCeph('root'), randomBytes(8 << 20), new Series()];
  const job = new TestJob(host, [disk], { kind: 'restore' });
  const opened = await job.open();
  expect(await opened.allocated()).toEqual([]);
  await opened.write('root', data);
  await job.finish();
  await series.backUp(host, [disk]);
  expect(series.contents.get('root')!.equals(data)).toBe(true);

  const [clone, moved] = [inCeph('root'), newDisk('root')];
  await run('clone', [disk], { targets: [clone] });
  await run('move', [disk], { targets: [moved] });
  expect(await snapshotsOf(clone)).toEqual([]);
  await host.driver.purge(`fast/project/${disk.id}`);
  expect(await host.driver.describeDisks([disk])).toEqual([]);
  expect(await series.backUp(host, [moved])).toEqual([null]);
  expect(series.contents.get('root')!.equals(data)).toBe(true);
});
