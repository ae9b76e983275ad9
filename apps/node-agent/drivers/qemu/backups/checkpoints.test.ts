// Each backup here is checked against the one before it: a block that differs must be among those that were named.
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DiskSpec, JobOrder, RunSpec } from '#libs/control';
import { runProgram } from '#libs/runtime';
import * as storage from '../../../storage/disk-arguments';
import { Layers } from '../../../storage/pools/dir/layers';
import {
  bootFrom,
  bootWith,
  copyIn,
  current,
  jobOf,
  kill,
  moveJob,
  newDisk,
  perform,
  qmp,
  snapshot,
  steerTo,
} from '../disks/disks.testing';
import { type TestHost, TestHosts } from '../hosts.testing';
import { bootSectorImage, Move, newKey, type Placed, suspend } from '../migration/moves.testing';
import { fill, keeping, Series, TestJob } from './backups.testing';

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

/** A guest, running or not, and its backups. */
class Story {
  readonly series = new Series();
  private byte = 0;

  private constructor(
    public guest: Placed,
    public disks: DiskSpec[],
  ) {}

  /** It runs, and has had its first backup. */
  static async begin(...disks: DiskSpec[]): Promise<Story> {
    const story = new Story(
      await bootWith(here, disks),
      disks.map((disk) => ({ ...disk, exists: true })),
    );
    expect(await story.changes()).toEqual(disks.map(() => null));
    return story;
  }

  changes(): Promise<(number[] | null)[]> {
    return this.series.backUp(this.guest.host, this.disks);
  }

  write(block: number, name = 'root'): Promise<void> {
    return fill(this.guest, name, block, ++this.byte);
  }

  run(kind: JobOrder['kind'], more: Partial<JobOrder> = {}): Promise<unknown> {
    return perform(this.guest, jobOf(this.guest, kind, this.disks, more));
  }

  arrive(guest: Placed): void {
    this.guest = guest;
    this.disks = guest.run.spec.disks.map((disk) => ({ ...disk, copyOf: undefined, exists: true }));
  }

  async start(): Promise<void> {
    this.guest = await bootFrom(this.guest, this.disks);
  }

  stop(): Promise<void> {
    return kill(this.guest);
  }

  /** A bitmap reaches its file only when QEMU ends, so it takes a second run to leave one there that is not sound. */
  async crash(): Promise<void> {
    await this.stop();
    await this.start();
    await this.write(1);
    process.kill(this.guest.host.pidOf(this.guest.run), 'SIGKILL');
    await this.guest.host.endOf(this.guest.run);
  }

  grow(sizeMiB: number): Promise<unknown> {
    this.disks = this.disks.map((disk) => ({ ...disk, sizeMiB }));
    return this.run('grow');
  }
}

const root = (more: Partial<DiskSpec> = {}): DiskSpec => newDisk('root', { image, ...more });

const renamed = (disks: readonly DiskSpec[], more: Partial<DiskSpec> = {}): DiskSpec[] =>
  disks.map((disk) => ({ ...disk, id: randomUUID(), exists: false, ...more }));

async function offer(host: TestHost, disks: DiskSpec[]): Promise<NonNullable<JobOrder['source']>> {
  const key = newKey();
  await host.driver.provide({ offers: [{ key, disks, files: [] }] });
  return { ...(await host.driver.survey()).offersAt!, key };
}

describe('backups stay incremental across', () => {
  test('a stop and a start, growing, and a suspension', async () => {
    const story = await Story.begin(root());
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

  test('a forced stop that QEMU is slow to obey', async () => {
    const story = await Story.begin(root());
    await story.write(1);
    const pid = here.pidOf(story.guest.run);
    process.kill(pid, 'SIGSTOP');
    await Promise.all([story.stop(), sleep(2500).then(() => process.kill(pid, 'SIGCONT'))]);
    expect(await story.changes()).toEqual([[1]]);
  });

  test('snapshots, clones and their deletion while the guest runs', async () => {
    const story = await Story.begin(root());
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
    const story = await Story.begin(root());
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
    const story = await Story.begin(root());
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

  test('a migration that copies a disk of 128 GiB, whose bitmap QEMU would wait for ever to fit in', async () => {
    const disks = [root(), newDisk('data-a', { image, sizeMiB: 2 ** 17 })];
    const guest = await bootWith(here, disks);
    const first = new TestJob(here, disks);
    const { checkpoint } = await first.open();
    await first.finish(checkpoint);
    await fill(guest, 'data-a', 100_000, 1);
    const moved = await Move.whole(guest, there);
    const opened = await new TestJob(there, disks, keeping(disks, checkpoint)).open(checkpoint);
    expect([await opened.changed('data-a'), await opened.allocated('data-a')]).toEqual([[100_000], [0, 100_000]]);
    await kill(moved);
  });

  test('the conversion of the snapshots of 0.1.0', async () => {
    const story = await Story.begin(root());
    await qmp(story.guest, 'blockdev-snapshot-internal-sync', { device: 'disk0', name: 'old' });
    await story.write(1);
    await story.stop();
    await story.run('snapshot', { tag: 'new' });
    expect(await story.changes()).toEqual([[1]]);
  });
});

describe('a disk is read whole after', () => {
  test('a migration to an agent that takes no checkpoints', async () => {
    const story = await Story.begin(root());
    const { diskArguments } = storage;
    jest.spyOn(storage, 'diskArguments').mockImplementation((disks, pass) =>
      diskArguments(
        disks.map((disk) => ({ ...disk, isCopy: false })),
        pass,
      ),
    );
    story.arrive(await Move.whole(story.guest, there));
    expect(await story.changes()).toEqual([null]);
    await story.stop();
  });

  test('a revert, even once the layer that had the bitmap is the top again', async () => {
    const story = await Story.begin(root());
    await snapshot(story.guest, story.disks, 'a');
    await story.write(1);
    await story.stop();
    await story.run('revert', { tag: 'a' });
    await story.run('delete-snapshot', { tag: 'a' });
    expect(await story.changes()).toEqual([null]);
  });

  test('a crash, whose bitmap neither blocks a capture nor goes into the image', async () => {
    const story = await Story.begin(root());
    await qmp(story.guest, 'blockdev-snapshot-internal-sync', { device: 'disk0', name: 'old' });
    await story.crash();
    await story.run('capture');
    const info = JSON.parse(await runProgram('qemu-img', ['info', '--output=json', captured]));
    expect(info['format-specific'].data).not.toHaveProperty('bitmaps');
    // Nor does it block the conversion of the snapshots of 0.1.0.
    await story.run('snapshot', { tag: 'new' });
    expect(await story.changes()).toEqual([null]);
  });

  test.each<[string, (story: Story) => Promise<unknown>]>([
    ['growing at rest', (story) => story.grow(10)],
    ['growing while it runs', (story) => story.start().then(() => story.grow(10))],
    [
      'a migration',
      async (story) => story.start().then(async () => story.arrive(await Move.whole(story.guest, there))),
    ],
    [
      'a merge that grows a layer',
      async (story) => {
        await story.run('snapshot', { tag: 'a' });
        await story.grow(10);
        await story.run('delete-snapshot', { tag: 'a' });
        expect(await story.guest.host.driver.describeDisks(story.disks)).toMatchObject([{ sizeMiB: 10 }]);
        const layers = await runProgram('ls', [join(here.options.dir, 'disks', `${story.disks[0]!.id}.layers`)]);
        expect(layers.match(/qcow2/g)).toHaveLength(1);
      },
    ],
    [
      'a move to another host',
      async (story) => {
        const [targets, source] = [renamed(story.disks), await offer(here, story.disks)];
        story.guest = { ...story.guest, host: there };
        await story.run('move', { targets, source });
        story.disks = targets;
      },
    ],
  ])('a crash, whose bitmap does not block %s', async (_, next) => {
    const story = await Story.begin(root());
    await story.crash();
    await next(story);
    expect(await story.changes()).toEqual([null]);
    expect(story.series.cells()[1]).toBe(1);
    expect(await story.changes()).toEqual([[]]);
    if (story.guest.host.statuses.get(story.guest.run.run)?.state === 'running') await story.stop();
  });
});
