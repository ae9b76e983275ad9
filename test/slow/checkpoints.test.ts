// The rarer things that befall a disk between two backups. Each backup is checked against the one before it.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DiskSpec, RunSpec } from '#libs/control';
import { runProgram } from '#libs/runtime';
import { fill, keeping, TestJob } from '../../apps/node-agent/drivers/qemu/backups/backups.testing';
import { offer, renamed, Story } from '../../apps/node-agent/drivers/qemu/backups/story.testing';
import { bootWith, kill, newDisk, qmp } from '../../apps/node-agent/drivers/qemu/disks/disks.testing';
import { type TestHost, TestHosts } from '../../apps/node-agent/drivers/qemu/hosts.testing';
import { bootSectorImage, Move } from '../../apps/node-agent/drivers/qemu/migration/moves.testing';
import * as storage from '../../apps/node-agent/storage/disk-arguments';

const hosts = new TestHosts();
let here: TestHost;
let there: TestHost;
let image: RunSpec['image'];

beforeAll(async () => {
  [here, there, image] = [await hosts.add(), await hosts.add(), await bootSectorImage(hosts.root, [[0xfa, 0xf4]])];
});
afterAll(() => hosts.remove());
afterEach(() => TestJob.endAll().finally(() => jest.restoreAllMocks()));

const root = (more: Partial<DiskSpec> = {}): DiskSpec => newDisk('root', { image, ...more });

describe('backups stay incremental across', () => {
  test('a forced stop that QEMU is slow to obey', async () => {
    const story = await Story.begin(here, root());
    await story.write(1);
    const pid = here.pidOf(story.guest.run);
    process.kill(pid, 'SIGSTOP');
    await Promise.all([story.stop(), sleep(2500).then(() => process.kill(pid, 'SIGCONT'))]);
    expect(await story.changes()).toEqual([[1]]);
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
    const story = await Story.begin(here, root());
    await qmp(story.guest, 'blockdev-snapshot-internal-sync', { device: 'disk0', name: 'old' });
    await story.write(1);
    await story.stop();
    await story.run('snapshot', { tag: 'new' });
    expect(await story.changes()).toEqual([[1]]);
  });
});

describe('a disk is read whole after', () => {
  test('a migration to an agent that takes no checkpoints', async () => {
    const story = await Story.begin(here, root());
    const { diskArguments } = storage;
    jest.spyOn(storage, 'diskArguments').mockImplementation((disks, pass, bus) =>
      diskArguments(
        disks.map((disk) => ({ ...disk, isCopy: false })),
        pass,
        bus,
      ),
    );
    story.arrive(await Move.whole(story.guest, there));
    expect(await story.changes()).toEqual([null]);
    await story.stop();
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
    const story = await Story.begin(here, root());
    await story.crash();
    await next(story);
    expect(await story.changes()).toEqual([null]);
    expect(story.series.cells()[1]).toBe(1);
    expect(await story.changes()).toEqual([[]]);
    if (story.guest.host.statuses.get(story.guest.run.run)?.state === 'running') await story.stop();
  });
});
