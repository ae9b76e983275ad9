import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DiskSpec } from '#libs/control';
import { Jail } from '#libs/jail';
import { Bench, targetOf } from '../../bench.testing';
import { patient, runOf, Site } from '../../storage.testing';
import { LayerFolder } from './layer-folder';
import { MAX_SPARE_LAYERS, singleLayer } from './manifest';

const site = new Site();
let bench: Bench;
let disks: DiskSpec[];

const folderOf = ({ id }: DiskSpec): string => join(bench.host.dir, 'disks', `${id}.layers`);

const layersOf = (disk: DiskSpec): string[] =>
  readdirSync(folderOf(disk)).flatMap((name) => (name.endsWith('.qcow2') ? join(folderOf(disk), name) : []));

beforeEach(async () => {
  bench = new Bench(site, await site.host());
  disks = await bench.make({ sizeMiB: 1024 }, 1);
  await bench.write(disks, 0, 1);
});

async function clone(): Promise<DiskSpec[]> {
  const targets = disks.map((disk) => targetOf(disk));
  await bench.run('clone', null, disks, { targets });
  return targets;
}

test('a layer that a clone shares is never written, and is merged once the clone has gone', async () => {
  await bench.run('snapshot', 's', disks);
  const copy = await clone();
  const base = join(folderOf(copy[0]!), 'base.qcow2');
  const before = readFileSync(base);
  await bench.write(disks, 0, 2);
  await bench.run('delete-snapshot', 's', disks);
  expect([statSync(base).nlink, readFileSync(base).equals(before), layersOf(disks[0]!).length]).toEqual([2, true, 2]);

  await bench.purge(copy);
  await bench.run('delete-snapshot', 's', disks);
  expect([layersOf(disks[0]!).length, await bench.read(disks)]).toEqual([1, ['2,9,9,9']]);
  await bench.purge(disks);
  expect(bench.host.list('disks')).toEqual([]);
});

test('a disk that was made on no image is put on none, whatever its orders name', async () => {
  const alone = await bench.make({ image: null }, 1);
  await bench.write(alone, 0, 1);
  expect(await bench.read([{ ...alone[0]!, image: disks[0]!.image }])).toEqual(['1,0,0,0']);
});

test('a template gets no deeper by being cloned, and its image stays for the sake of its clones', async () => {
  for (let round = 0; round < 3; round++) await clone();
  expect(layersOf(disks[0]!)).toHaveLength(2);
  const other = await site.host('a', { cache: { maxMiB: 0, minFreeMiB: 0 } });
  await bench.purge(disks);
  await other.storage.evict([]);
  expect(other.list('images')).toHaveLength(1);
});

test.each(['stopped', 'running'])('a %s guest that writes between clones stays shallow', async (state) => {
  if (state === 'running') await bench.boot(disks);
  const clones: DiskSpec[] = [];
  for (let round = 1; round <= MAX_SPARE_LAYERS + 1; round++) {
    if (state === 'running' || round > 1) await bench.write(disks, 1 + (round % 2), round);
    clones.push(...(await clone()));
  }
  expect(layersOf(disks[0]!)).toHaveLength(2);
  await bench.stop();
  expect(await bench.read([...disks, clones[4]!])).toEqual(['1,16,17,9', '1,4,5,9']);
});

test('a clone that runs merges its own layers, though it cannot write to those that its source has left it', async () => {
  const source = disks;
  await bench.boot((disks = await clone()));
  await bench.purge(source);
  for (const byte of [2, 3, 4]) {
    await bench.run('snapshot', 's', disks);
    await bench.write(disks, 1, byte);
    await bench.run('delete-snapshot', 's', disks);
  }
  await bench.stop();
  expect([layersOf(disks[0]!).length, await bench.read(disks)]).toEqual([3, ['1,4,9,9']]);
});

test('a QEMU that 0.1.0 started gets layers, and merges them', async () => {
  const { args } = await bench.host.storage.prepare(runOf(disks), patient);
  const old = args.map((arg) => arg.replace('"read-only":false,"auto-read-only":false,', ''));
  expect(old).not.toEqual(args);
  bench.guest = await site.guest(old);
  for (const tag of ['a', 'b']) await bench.run('snapshot', tag, disks).then(() => bench.write(disks, 1, 2));
  for (const tag of ['a', 'b']) await bench.run('delete-snapshot', tag, disks);
  await bench.stop();
  expect([layersOf(disks[0]!).length, await bench.read(disks)]).toEqual([2, ['1,2,9,9']]);
});

test('of two hosts that change one version of a disk, one is refused', async () => {
  await bench.run('snapshot', 's', disks);
  const folder = new LayerFolder(folderOf(disks[0]!), await Jail.open(undefined));
  const { version, manifest } = (await folder.read())!;
  const both = await Promise.allSettled([folder.write(version, manifest), folder.write(version, manifest)]);
  expect(both.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  await bench.run('snapshot', 't', disks);
  await expect(folder.write(version, singleLayer('base', null))).rejects.toThrow('Another host has changed');
  expect(await bench.tags(disks)).toEqual(['s,t']);
});

test('a disk whose manifest is damaged does not start, and can be purged', async () => {
  await bench.run('snapshot', 's', disks);
  writeFileSync(join(folderOf(disks[0]!), '7.json'), '{"format": 2}');
  await expect(bench.boot(disks)).rejects.toThrow('7.json is damaged, or was written by a later release');
  await bench.purge(disks);
  expect(bench.host.list('disks')).toEqual([]);
});

describe('snapshots inside a file of 0.1.0', () => {
  const FAR = 'write -P 5 900M 4M';

  /** `b` is a dead end: `c` was made after a revert to `a`, and after the disk had grown. */
  beforeEach(async () => {
    const file = bench.host.fileOf(disks[0]!);
    await bench.io(disks[0]!, [FAR]);
    file.snapshot('-c', 'a');
    await bench.write(disks, 1, 2);
    file.snapshot('-c', 'b');
    file.snapshot('-a', 'a');
    await bench.host.storage.disks.diskOf(disks[0]!).grow(2 ** 31);
    await bench.write(disks, 2, 0);
    file.snapshot('-c', 'c');
    await bench.write(disks, 3, 4);
  });

  async function readEach(...tags: string[]): Promise<string[]> {
    const seen = await bench.read(disks);
    for (const tag of tags) {
      await bench.run('revert', tag, disks);
      await bench.io(disks[0]!, [FAR.replace('write', 'read')]);
      seen.push(...(await bench.read(disks)));
    }
    return seen;
  }

  test('become sound layers that take no more space', async () => {
    const before = statSync(bench.host.fileOf(disks[0]!).path).blocks * 512;
    await bench.host.storage.disks.diskOf(disks[0]!).prepareToCopy(undefined, patient);
    expect(bench.host.list('disks')).toEqual([`${disks[0]!.id}.layers`]);
    const layers = layersOf(disks[0]!);
    for (const layer of layers) execFileSync('qemu-img', ['check', '-q', layer]);
    // Each layer has tables of its own.
    expect(layers.reduce((sum, layer) => sum + statSync(layer).blocks * 512, 0)).toBeLessThan(before + (3 << 19));
    expect(await readEach('a', 'b', 'c')).toEqual(['1,9,0,4', '1,9,9,9', '1,2,9,9', '1,9,0,9']);
    for (const tag of ['a', 'b', 'c']) await bench.run('delete-snapshot', tag, disks);
    expect([layersOf(disks[0]!).length, await bench.read(disks)]).toEqual([1, ['1,9,0,9']]);
  });

  test('are taken and deleted under a running guest, which has to stop for a clone', async () => {
    await bench.run('delete-snapshot', 'c', disks);
    await bench.boot(disks);
    await bench.run('snapshot', 'd', disks);
    await bench.write(disks, 0, 6);
    expect((await bench.run('delete-snapshot', 'b', disks)).snapshots).toEqual([
      { tag: 'a', sizeMiB: 5 },
      { tag: 'd', sizeMiB: 1 },
    ]);
    await expect(clone()).rejects.toThrow('Stop the guest, and try again');
    await bench.stop();
    expect(await bench.read(await clone())).toEqual(['6,9,0,4']);
    expect(await readEach('a', 'd')).toEqual(['6,9,0,4', '1,9,9,9', '1,9,0,4']);
  });
});
