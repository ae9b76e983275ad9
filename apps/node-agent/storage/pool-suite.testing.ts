// What every kind of pool must do. It goes through `Storage`, and knows nothing of how a disk is kept.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import type { DiskSpec, PoolOrder } from '#libs/control';
import { Bench, targetOf } from './bench.testing';
import type { Disk } from './pools';
import { jobOf, patient, runOf, Site } from './storage.testing';

type Step = 'takeSnapshot' | 'applySnapshot' | 'cloneFrom' | 'deleteSnapshot';

/** `orderOf` gives a pool that works. It is called for each test, with a folder that is removed afterwards. */
export function describePool(name: string, orderOf: (folder: string) => Promise<PoolOrder>): void {
  describe(`a pool of the kind ${name}`, () => {
    const site = new Site();
    const namespace = randomUUID();
    let bench: Bench;
    let disks: DiskSpec[];
    let root: DiskSpec;

    beforeEach(async () => {
      const order = await orderOf(site.root);
      bench = new Bench(site, await site.host());
      await bench.host.storage.obey({ pools: [order] });
      disks = await bench.make({ storage: order.name, namespace });
      root = disks[0]!;
      await bench.write(disks, 0, 1);
    });

    afterEach(() => jest.restoreAllMocks());

    /** Aborts just after the first disk has had that step. */
    function abortAfter(step: Step): AbortSignal {
      const abort = new AbortController();
      const driver = Object.getPrototypeOf(bench.host.storage.disks.diskOf(root)) as Record<
        Step,
        (...args: unknown[]) => Promise<void>
      >;
      const real = driver[step];
      jest.spyOn(driver, step).mockImplementationOnce(async function (this: Disk, ...args) {
        await real.apply(this, args);
        abort.abort();
      });
      return abort.signal;
    }

    test.each(['stopped', 'running'])(
      'snapshots of a %s guest keep their moments, whichever are deleted',
      async (state) => {
        if (state === 'running') await bench.boot(disks);
        await bench.run('snapshot', 'a', disks);
        await bench.write(disks, 1, 2);
        await bench.run('snapshot', 'b', disks);
        await bench.write(disks, 2, 3);
        await bench.write(disks, 3, 0);
        const { snapshots } = await bench.run('snapshot', 'c', disks);
        expect(snapshots?.map(({ tag }) => tag)).toEqual(['a', 'b', 'c']);
        await bench.write(disks, 0, 4);
        await bench.run('delete-snapshot', 'b', disks);
        await bench.stop();
        expect(await bench.read(disks)).toEqual(['4,2,3,0', '4,2,3,0']);
        await bench.run('revert', 'a', disks);
        expect(await bench.read(disks)).toEqual(['1,9,9,9', '1,0,0,0']);
        await bench.run('revert', 'c', disks);
        if (state === 'running') await bench.boot(disks);
        await bench.run('delete-snapshot', 'a', disks);
        expect(await bench.run('delete-snapshot', 'c', disks)).toEqual({ digests: [], snapshots: [] });
        await bench.stop();
        expect(await bench.read(disks)).toEqual(['1,2,3,0', '1,2,3,0']);
      },
    );

    test('a revert keeps what it overwrites, and is past cancelling once it is done', async () => {
      await bench.run('snapshot', 's', disks);
      await bench.write(disks, 1, 2);
      const fields = { job: 'j', targets: disks.map((disk) => targetOf(disk)) };
      for (const cancel of [false, true]) await bench.run('revert', 's', disks, { ...fields, cancel });
      expect(await bench.read(disks)).toEqual(['1,9,9,9', '1,0,0,0']);
      expect(await bench.tags([...disks, ...fields.targets])).toEqual(['s', 's', '', '']);
      await bench.purge(disks);
      expect(await bench.read(fields.targets)).toEqual(['1,2,9,9', '1,2,0,0']);
    });

    test.each(['stopped', 'running'])(
      'a clone of a %s guest goes its own way, and outlives its source',
      async (state) => {
        if (state === 'running') await bench.boot(disks);
        await bench.run('snapshot', 's', disks);
        await bench.write(disks, 1, 2);
        const [then, now] = [[targetOf(root)], disks.map((disk) => targetOf(disk))];
        await bench.run('clone', 's', [root], { targets: then });
        await bench.run('clone', null, disks, { targets: now });
        await bench.write(disks, 2, 3);
        await bench.run('delete-snapshot', 's', disks);
        await bench.stop();
        await bench.write(now, 3, 4);
        expect(await bench.read(disks)).toEqual(['1,2,3,9', '1,2,3,0']);
        expect(await bench.tags([...disks, ...then, ...now])).toEqual(['', '', '', '', '']);
        await bench.purge(disks);
        expect(await bench.exist(disks)).toEqual([false, false]);
        expect(await bench.read([...then, ...now])).toEqual(['1,9,9,9', '1,2,9,4', '1,2,0,4']);
      },
    );

    test.each([
      ['snapshot', 't', 'takeSnapshot'],
      ['clone', null, 'cloneFrom'],
      ['revert', 's', 'applySnapshot'],
    ] as const)('a %s that is aborted between two disks leaves all as it was', async (kind, tag, step) => {
      await bench.run('snapshot', 's', disks);
      await bench.write(disks, 1, 2);
      const targets = disks.map((disk) => targetOf(disk));
      const job = { ...jobOf(kind, tag, disks), targets };
      await expect(bench.host.storage.runJob(job, undefined, abortAfter(step))).rejects.toThrow('cancelled');
      expect(await bench.read(disks)).toEqual(['1,2,9,9', '1,2,0,0']);
      expect([await bench.tags(disks), await bench.exist(targets)]).toEqual([
        ['s', 's'],
        [false, false],
      ]);
    });

    test.each(['clone', 'move'] as const)(
      'a %s deletes what a clone that could not be undone has left',
      async (kind) => {
        await bench.host.storage.disks.diskOf(root).takeSnapshot('clone.lost');
        await bench.write([root], 1, 2);
        const targets = [targetOf(root, kind === 'move' ? { storage: 'local' } : {})];
        await bench.run(kind, null, [root], { targets });
        expect([await bench.tags([root, ...targets]), await bench.read(targets)]).toEqual([['', ''], ['1,2,9,9']]);
      },
    );

    test('disks move to a folder and back, with the files beside them, and zeros stay zeros', async () => {
      await bench.write(disks, 1, 0);
      const logOf = (disk: DiskSpec) => bench.host.storage.disks.sideFilesOf(disk).pathOf('console');
      await bench.host.storage.disks.sideFilesOf(root).put('console', async (temp) => writeFileSync(temp, 'hello'));
      const away = disks.map((disk) => targetOf(disk, { storage: 'local' }));
      const back = disks.map((disk) => targetOf(disk));
      await bench.run('move', null, disks, { targets: away });
      await bench.purge(disks);
      await bench.run('move', null, away, { targets: back });
      expect(await bench.read([...away, ...back])).toEqual(['1,0,9,9', '1,0,0,0', '1,0,9,9', '1,0,0,0']);
      expect([existsSync(logOf(root)), readFileSync(logOf(back[0]!), 'utf8')]).toEqual([false, 'hello']);
    });

    test('disks come from the folder of another host, and leave nothing on the way', async () => {
      const other = new Bench(site, await site.host('b'));
      const theirs = await other.make();
      await other.write(theirs, 1, 2);
      const key = '7'.repeat(64);
      await other.host.storage.obey({ offers: [{ key, disks: theirs, files: [] }] });
      const source = { ...(await other.host.storage.survey()).offersAt!, key };
      const targets = theirs.map((disk) => targetOf(disk, { storage: root.storage, namespace }));
      await bench.run('move', null, theirs, { targets, source });
      expect([await bench.read(targets), bench.host.list('disks')]).toEqual([['9,2,9,9', '0,2,0,0'], []]);
    });

    test('a cancelled move succeeds if its first target is in place, and otherwise can never be published', async () => {
      const diskOf = (spec: DiskSpec) => bench.host.storage.disks.diskOf(spec);
      const draftAll = async () => {
        const targets = disks.map((disk) => targetOf(disk));
        for (const [index, target] of targets.entries())
          await diskOf(target).draft.create(diskOf(disks[index]!), patient);
        return targets;
      };
      const [late, early] = [await draftAll(), await draftAll()];
      await diskOf(late[0]!).draft.publish();
      await bench.run('move', null, disks, { targets: late, cancel: true });
      await expect(bench.run('move', null, disks, { targets: early, cancel: true })).rejects.toThrow('cancelled');
      await expect(diskOf(early[0]!).draft.publish()).rejects.toThrow();
      expect(await bench.exist([...late, ...early])).toEqual([true, true, false, false]);
    });

    test('a disk that leaves the trash is renamed, and is then listed and described', async () => {
      const { storage } = bench.host;
      await bench.run('snapshot', 's', [root]);
      const restored = disks.map((disk) => targetOf(disk, { formerly: ['never-here', disk.id], sizeMiB: 2 }));
      await bench.boot(restored);
      const listed = (await storage.listDisks(root.storage)).disks.map(({ id }) => id);
      expect([...restored, ...disks].map(({ id }) => listed.includes(id))).toEqual([true, true, false, false]);
      const refs = [...restored, root].map(({ id }) => ({ id, storage: root.storage, namespace }));
      expect(await storage.describeDisks(refs)).toEqual([
        {
          ...refs[0],
          sizeMiB: 2,
          digest: root.image?.digest,
          snapshots: [{ tag: 's', sizeMiB: expect.any(Number) }],
          inUse: true,
        },
        { ...refs[1], sizeMiB: 2, digest: null, snapshots: [], inUse: true },
      ]);
      await expect(bench.purge(restored)).rejects.toThrow('in use');
      await bench.stop();
      await storage.prepare(runOf(restored), patient);
      expect(await bench.read(restored)).toEqual(['1,9,9,9', '1,0,0,0']);
    });
  });
}
