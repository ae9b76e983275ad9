import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../drivers/qemu/hosts.testing';
import { diskOf, patient, runOf, Site } from './storage.testing';

const site = new Site();
const key = '0'.repeat(64);

test('disks are made once, at their size, and are grown but never shrunk', async () => {
  const { storage, fileOf, list } = await site.host();
  const root = diskOf({ image: site.image(1), sizeMiB: null });
  const data = diskOf({ name: 'data', sizeMiB: 4 });
  const sizes = () => [root, data].map((disk) => fileOf(disk).sizeMiB);
  await Promise.all([1, 2].map(() => storage.prepare(runOf([root, data]), patient)));
  expect(sizes()).toEqual([1, 4]);
  expect(statSync(fileOf(root).path).mode & 0o777).toBe(0o600);
  fileOf(root).fill(7);

  const resized = [
    { ...root, sizeMiB: 8 },
    { ...data, sizeMiB: 2, exists: true },
  ];
  await storage.prepare(runOf(resized), patient);
  expect(sizes()).toEqual([8, 4]);
  expect(fileOf(root).byteAt()).toBe(7);
  expect(list('disks')).toEqual([`${root.id}.qcow2`, `${data.id}.qcow2`].sort());
});

test.each([
  ['has been booted', { exists: true }, {}, 'Its disk is missing'],
  ['is resumed', {}, { resume: { id: 'memory', storage: 'local' } }, 'Its disk is missing'],
  ['is shared with a source', { storage: 'shared' }, { incoming: { key, copyDisks: false } }, 'Its disk is missing'],
  ['has no size', { sizeMiB: null }, {}, 'neither an image nor a size'],
  ['names another folder', { id: '../out' }, {}, 'is not the id of a disk'],
  ['is too large for qcow2', { sizeMiB: 2 ** 40 }, {}, 'too large'],
] as const)('a disk that %s is not made', async (_, disk, spec, reason) => {
  const { storage, list } = await site.host();
  await expect(storage.prepare(runOf([diskOf(disk)], spec), patient)).rejects.toThrow(reason);
  expect(list('disks')).toEqual([]);
});

test('a disk keeps its size under a guest that is resumed or migrated', async () => {
  const { storage, fileOf } = await site.host();
  const disk = diskOf({ storage: 'shared' });
  await storage.prepare(runOf([disk]), patient);
  const larger = [{ ...disk, sizeMiB: 8 }];
  await storage.prepare(runOf(larger, { resume: { id: 'memory', storage: 'shared' } }), patient);
  await storage.prepare(runOf(larger, { incoming: { key, copyDisks: false } }), patient);
  expect(fileOf(disk).sizeMiB).toBe(1);
});

test('a target that copies disks starts from fresh ones, but never replaces one that is open', async () => {
  const { storage, fileOf } = await site.host();
  const disk = diskOf({ image: site.image(1), sizeMiB: 2 });
  const { args } = await storage.prepare(runOf([disk]), patient);
  fileOf(disk).fill(7);
  const target = runOf([{ ...disk, sizeMiB: 4, exists: true }], { incoming: { key, copyDisks: true } });

  const guest = await site.guest(args);
  await expect(storage.prepare(target, patient)).rejects.toThrow('in use');
  await guest.quit();
  expect(fileOf(disk).byteAt()).toBe(7);

  await storage.prepare(target, patient);
  expect([fileOf(disk).byteAt(), fileOf(disk).sizeMiB]).toEqual([0, 4]);
});

test('another host grows, opens and purges a shared disk, though its maker and that copy of the image are gone', async () => {
  const [maker, other] = [await site.host('a'), await site.host('b')];
  const disk = diskOf({ name: 'a,b', storage: 'shared', image: site.image(9) });
  await maker.storage.prepare(runOf([disk]), patient);
  rmSync(maker.dir, { recursive: true });

  const { args } = await other.storage.prepare(runOf([{ ...disk, sizeMiB: 2, exists: true }]), patient);
  const guest = await site.guest(args);
  expect(await guest.qmp('query-block', {})).toMatchObject([
    { inserted: { 'node-name': 'disk0', backing_file_depth: 1, image: { 'virtual-size': 2 << 20 } } },
  ]);
  expect(await guest.qmp('qom-get', { path: '/machine/peripheral-anon/device[0]', property: 'serial' })).toBe('a,b');
  await expect(other.storage.purge(disk.id)).rejects.toThrow('in use');
  await guest.quit();
  await other.storage.purge(disk.id);
  expect(existsSync(other.fileOf(disk).path)).toBe(false);
});

test('UEFI variables are made once, and a purge takes all of one disk and nothing of another', async () => {
  const { storage, dir, list } = await site.host();
  const run = runOf([diskOf({ id: 'web' }), diskOf({ id: 'web-data' })], { firmware: 'uefi' });
  const { args, consoleLog } = await storage.prepare(run, patient);
  await (await site.guest(args)).quit();
  const variables = join(dir, 'disks', 'web.vars');
  writeFileSync(variables, 'boot order');
  await storage.prepare(run, patient);
  expect(readFileSync(variables, 'utf8')).toBe('boot order');

  writeFileSync(consoleLog, 'hello');
  writeFileSync(await storage.pathOfMemory({ id: 'saved', storage: 'local' }), '');
  expect(String(readFileSync((await storage.findConsoleLog('web'))!))).toBe('hello');
  for (const id of ['web', 'saved', 'never-here']) await storage.purge(id);
  expect(list('disks')).toEqual(['web-data.qcow2']);
});

test('space is reported for the storage that a host has, and what cannot be read has none', async () => {
  const [local, shared] = [runOf([diskOf()]), runOf([diskOf({ storage: 'shared' })])];
  const alone = (await site.host('a', { sharedDir: undefined })).storage;
  expect(await alone.survey()).toEqual({
    diskFreeMiB: expect.any(Number),
    pools: [expect.objectContaining({ name: 'local' })],
  });
  await expect(alone.prepare(shared, patient)).rejects.toThrow('this host has none');
  expect(await (await site.host()).storage.hasSpaceFor(shared)).toBe(true);

  const broken = (await site.host('a', { sharedDir: site.image(1).url })).storage;
  expect(await broken.survey()).toMatchObject({ sharedFreeMiB: 0 });
  expect([await broken.hasSpaceFor(local), await broken.hasSpaceFor(shared)]).toEqual([true, false]);
});

test.each(['shared', 'local'] as const)('UEFI variables survive a migration with %s disks', async (kind) => {
  const [from, to] = [await site.host('a'), await site.host('b')];
  const disk = diskOf({ storage: kind });
  const variablesOn = (host: typeof from) => host.fileOf(disk).path.replace(/qcow2$/, 'vars');
  const { args } = await from.storage.prepare(runOf([disk], { firmware: 'uefi' }), patient);
  // The end of the flash is spare, so the firmware leaves a mark there alone.
  const marked = readFileSync(variablesOn(from));
  marked.write('mark', marked.length - 4);
  writeFileSync(variablesOn(from), marked);
  const source = await site.guest(args);

  const incoming = { key, copyDisks: kind === 'local' };
  const prepared = await to.storage.prepare(runOf([disk], { firmware: 'uefi', incoming }), patient);
  const uri = `unix:${join(site.root, 'migration')}`;
  const target = await site.guest([...prepared.args, '-incoming', uri]);
  await source.qmp('migrate', { uri });
  await until('the migration', async () => !JSON.stringify(await target.qmp('query-status', {})).includes('inmigrate'));
  await source.quit();
  await target.qmp('cont', {});
  await target.quit();
  expect(String(readFileSync(variablesOn(to)).subarray(-4))).toBe('mark');
});
