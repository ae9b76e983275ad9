// Each backup here is checked against the one before it: a block that differs must be among those that were named.
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { DiskSpec, RunSpec } from '#libs/control';
import { runProgram } from '#libs/runtime';
import { Layers } from '../../../storage/pools/dir/layers';
import { copyIn, current, jobOf, moveJob, newDisk, perform, qmp, snapshot, steerTo } from '../disks/disks.testing';
import { type TestHost, TestHosts } from '../hosts.testing';
import { bootSectorImage, Move, suspend } from '../migration/moves.testing';
import { keeping, TestJob } from './backups.testing';
import { offer, renamed, Story } from './story.testing';

const hosts = new TestHosts();
let here: TestHost;
let there: TestHost;
let image: RunSpec['image'];

const captured = join(hosts.root, 'captured.qcow2');
const uploadBlob = (bytes: Readable) => writeFile(captured, bytes).then(() => 'sha256:unused');

beforeAll(async () => {
  [here, there, image] = [
    await hosts.add({ uploadBlob }),
    await hosts.add(),
    await bootSectorImage(hosts.root, [[0xfa, 0xf4]]),
  ];
});
afterAll(() => hosts.remove());
afterEach(() => TestJob.endAll().finally(() => jest.restoreAllMocks()));

const root = (more: Partial<DiskSpec> = {}): DiskSpec => newDisk('root', { image, ...more });

describe('backups stay incremental across', () => {
  test('a stop and a start, growing, and a suspension', async () => {
    const story = await Story.begin(here, root());
    await story.write(1);
    await story.stop();
    await story.grow(10);
    await story.start();
    await story.write(9);
    await story.grow(12);
    await story.write(11);
    const resumed = { host: here, run: await suspend(current(story.guest)) };
    expect(await story.changes()).toEqual([[1, 9, 11]]);
    await here.boot(resumed.run);
    story.arrive(resumed);
    await story.write(2);
    expect(await story.changes()).toEqual([[2]]);
    await story.stop();
  });

  test('snapshots, clones and their deletion while the guest runs', async () => {
    const story = await Story.begin(here, root());
    await story.write(1);
    await snapshot(story.guest, story.disks, 'a');
    await story.write(2);
    await story.run('snapshot', { tag: 'b', memory: { id: randomUUID(), storage: 'local' } });
    await story.write(3);
    for (const tag of ['b', 'a']) await story.run('delete-snapshot', { tag });
    await story.write(4);
    await steerTo(story.guest, 'paused');
    await story.run('clone', { targets: renamed(story.disks) });
    await story.write(5);
    await story.stop();
    expect(await story.changes()).toEqual([[1, 2, 3, 4, 5]]);
  });

  test('the same at rest, and a merge that is cut short, though a clone has no checkpoint', async () => {
    const story = await Story.begin(here, root());
    await story.write(1);
    await story.stop();
    await story.run('snapshot', { tag: 'a' });
    jest.spyOn(Layers.prototype, 'change').mockImplementation(async function (this: Layers, stack, manifest) {
      if (manifest.layers.length === 1) throw new Error('killed');
      return { ...stack, ...(await this.folder.write(stack.version, manifest)) };
    });
    await story.run('delete-snapshot', { tag: 'a' });
    jest.restoreAllMocks();
    await story.start();
    await story.write(2);
    await story.stop();
    await story.run('delete-snapshot', { tag: 'a' });
    const targets = renamed(story.disks);
    await story.run('clone', { targets });
    const { checkpoint } = story.series;
    expect(await story.changes()).toEqual([[1, 2]]);

    // With its source gone, the clone's layers are merged into the one that had the bitmap.
    await here.driver.purge(story.disks[0]!.id);
    await perform(story.guest, jobOf(story.guest, 'delete-snapshot', targets, { tag: 'none' }));
    const job = new TestJob(here, targets, keeping(targets, checkpoint!));
    expect(await (await job.open(checkpoint)).changed()).toBeNull();
  });

  test('moves between pools, live and at rest, and to another host', async () => {
    const story = await Story.begin(here, root());
    await story.write(1);
    await perform(story.guest, moveJob(story.guest, 'root', 'shared'));
    story.arrive(current(story.guest));
    await story.write(2);
    await story.stop();
    const local = renamed(story.disks, { storage: 'local' });
    await story.run('move', { targets: local });
    const targets = renamed(local);
    story.guest = { ...story.guest, host: there };
    await perform(story.guest, jobOf(story.guest, 'move', local, { targets, source: await offer(here, local) }));
    story.disks = targets;
    expect(await story.changes()).toEqual([[1, 2]]);
  });

  test('migrations that fail, that copy some disks, and that copy none', async () => {
    const story = await Story.begin(
      here,
      root(),
      newDisk('data-a', { storage: 'shared' }),
      newDisk('data-b', { sizeMiB: 4 }),
    );
    await story.write(1);
    const copies = (storage: string): DiskSpec[] =>
      story.disks.map((disk) => (disk.storage === 'local' ? copyIn(storage, disk) : disk));
    const failing = await Move.prepare(story.guest, there, copies('local'));
    failing.send();
    await failing.arrives();
    await failing.abort();
    await story.write(2, 'data-a');
    await story.stop();
    await story.start();

    // The target has its disks in another order.
    const [first, a, b] = copies('shared');
    story.arrive(await Move.whole(story.guest, there, [first!, b!, a!]));
    await story.write(3, 'data-b');
    const shared = {
      ...story.guest,
      run: { ...story.guest.run, spec: { ...story.guest.run.spec, disks: story.disks } },
    };
    story.arrive(await Move.whole(shared, here));
    await story.write(4);
    expect(await story.changes()).toEqual([[1, 4], [3], [2]]);
    await story.stop();
  });
});

describe('a disk is read whole after', () => {
  test('a revert, even once the layer that had the bitmap is the top again', async () => {
    const story = await Story.begin(here, root());
    await snapshot(story.guest, story.disks, 'a');
    await story.write(1);
    await story.stop();
    await story.run('revert', { tag: 'a' });
    await story.run('delete-snapshot', { tag: 'a' });
    expect(await story.changes()).toEqual([null]);
  });

  test('a crash, whose bitmap neither blocks a capture nor goes into the image', async () => {
    const story = await Story.begin(here, root());
    await qmp(story.guest, 'blockdev-snapshot-internal-sync', { device: 'disk0', name: 'old' });
    await story.crash();
    await story.run('capture');
    const info = JSON.parse(await runProgram('qemu-img', ['info', '--output=json', captured]));
    expect(info['format-specific'].data).not.toHaveProperty('bitmaps');
    // Nor does it block the conversion of the snapshots of 0.1.0.
    await story.run('snapshot', { tag: 'new' });
    expect(await story.changes()).toEqual([null]);
  });
});
