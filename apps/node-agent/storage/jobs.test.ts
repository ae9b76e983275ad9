import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { LOST, UnreachableError } from '#libs/client';
import type { JobOrder, RunSpec } from '#libs/control';
import { Jail } from '#libs/jail';
import { logger, until } from '../drivers/qemu/hosts.testing';
import type { StorageOptions } from '.';
import { Bench, targetOf } from './bench.testing';
import { DirDisk } from './pools/dir/dir-disk';
import { qemuImg } from './qemu-img';
import { digestOf, type DiskFile, diskOf, jobOf, patient, runOf, Site } from './storage.testing';

const site = new Site();

/** A stopped instance with two disks, each of which starts with the byte 1. */
async function instance(options: Partial<StorageOptions> = {}) {
  const host = await site.host('a', options);
  const disks = [diskOf({ image: site.image(9) }), diskOf({ name: 'data' })];
  const { args } = await host.storage.prepare(runOf(disks), patient);
  const files = disks.map(host.fileOf);
  const bench = new Bench(site, host);
  const fill = (byte: number) => bench.write(disks, 0, byte);
  await fill(1);
  const run = (kind: JobOrder['kind'], tag: string | null, fields: Partial<JobOrder> = {}) =>
    host.storage.runJob({ ...jobOf(kind, tag, disks), ...fields }, undefined, patient);
  const state = async () => {
    const tags = await bench.tags(disks);
    return (await bench.read(disks)).map((cells, index) => `${parseInt(cells)} ${tags[index]}`.trim());
  };
  return { ...host, disks, args, root: files[0]!, bench, fill, run, state };
}

test('a snapshot is taken, reverted to and deleted, and a repeat of each changes nothing', async () => {
  const { run, fill, state } = await instance();
  await run('snapshot', '2');
  await fill(2);
  await run('snapshot', '2');
  await run('snapshot', '1');
  for (const job of ['j', 'j']) await run('revert', '2', { job });
  expect(await state()).toEqual(['1 2,1', '1 2,1']);
  for (const job of ['k', 'k']) await run('delete-snapshot', '2', { job });
  await run('revert', '1');
  expect(await state()).toEqual(['2 1', '2 1']);
});

test('half a snapshot from a killed agent is taken afresh, or removed if the job was cancelled', async () => {
  const { run, fill, state, disks } = await instance();
  await run('snapshot', 'late', { disks: disks.slice(0, 1) });
  await expect(run('snapshot', 'late', { cancel: true })).rejects.toThrow('cancelled');
  expect(await state()).toEqual(['1', '1']);

  await run('snapshot', 's', { disks: disks.slice(0, 1) });
  await fill(2);
  await run('snapshot', 's');
  await fill(3);
  await run('revert', 's');
  expect(await state()).toEqual(['2 s', '2 s']);
});

test('a snapshot that fails on its second disk is on neither', async () => {
  const { run, state } = await instance();
  const real = DirDisk.prototype.takeSnapshot;
  const spy = jest.spyOn(DirDisk.prototype, 'takeSnapshot');
  spy.mockImplementationOnce(real).mockRejectedValueOnce(new Error('No space left on device'));
  await expect(run('snapshot', 's')).rejects.toThrow('No space left');
  spy.mockRestore();
  expect(await state()).toEqual(['1', '1']);
});

test('a revert touches no disk unless all have the snapshot', async () => {
  const { run, fill, state, disks } = await instance();
  await run('snapshot', 's', { disks: disks.slice(0, 1) });
  await fill(2);
  await expect(run('revert', 's')).rejects.toThrow('Nothing was reverted');
  expect(await state()).toEqual(['2 s', '2']);
});

test('a disk with snapshots grows, and grows again after a revert', async () => {
  const { storage, disks, run, state } = await instance();
  const sizes = async () => (await storage.describeDisks(disks)).map(({ sizeMiB }) => sizeMiB);
  const larger = runOf(disks.map((disk) => ({ ...disk, sizeMiB: 8 })));
  await run('snapshot', 's');
  await storage.prepare(larger, patient);
  expect(await sizes()).toEqual([8, 8]);
  await run('revert', 's');
  await storage.prepare(larger, patient);
  expect([...(await sizes()), ...(await state())]).toEqual([8, 8, '1 s', '1 s']);
});

test('a running guest takes its snapshot in one frozen transaction, and refuses what needs it stopped', async () => {
  const { storage, disks, args, run, fill, state } = await instance();
  const guest = await site.guest(args);
  const live = (...job: Parameters<typeof jobOf>) => storage.runJob(jobOf(...job), guest, patient);
  for (const tag of ['s', 's']) await live('snapshot', tag, disks);
  expect(guest.calls.filter((call) => !/^q/.test(call))).toEqual([
    'blockdev-add',
    'blockdev-add',
    'freeze',
    'transaction',
    'thaw',
  ]);
  await live('snapshot', 'gone', disks);
  await live('snapshot', 'second', disks.slice(1));
  for (const tag of ['gone', 'gone']) await live('delete-snapshot', tag, disks);

  await expect(live('revert', 's', disks)).rejects.toThrow('needs the guest to be stopped');
  await expect(live('capture', null, disks)).rejects.toThrow('needs the guest to be stopped');
  await expect(run('capture', null)).rejects.toThrow('in use by another process');
  await expect(run('revert', 's')).rejects.toThrow('in use by another process');
  await guest.quit();
  await fill(2);
  await run('revert', 's');
  expect(await state()).toEqual(['1 s', '1 s,second']);
});

test('any host does the jobs of a shared disk, and a capture stands alone', async () => {
  const [maker, other] = [await site.host('a'), await site.host('b')];
  const disks = [diskOf({ storage: 'shared', image: site.image(9) }), diskOf({ storage: 'shared', sizeMiB: 4 })];
  await maker.storage.runJob(jobOf('snapshot', 'never-booted', disks), undefined, patient);
  await new Bench(site, maker).write(disks.slice(0, 1), 0, 1);
  rmSync(maker.dir, { recursive: true });

  await other.storage.runJob(jobOf('snapshot', 's', disks), undefined, patient);
  await new Bench(site, await site.host('c')).write(disks.slice(0, 1), 0, 2);
  await other.storage.runJob(jobOf('revert', 's', disks), undefined, patient);
  expect(other.list('images')).toEqual([]);
  const { digests } = await other.storage.runJob(jobOf('capture', null, disks), undefined, patient);
  expect(digests).toEqual(site.uploads.map(({ path }) => digestOf(readFileSync(path))));
  expect(site.uploads.map((flat) => [flat.sizeMiB, flat.byteAt(), flat.byteAt(1 << 19), flat.tags])).toEqual([
    [1, 1, 9, []],
    [4, 0, 0, []],
  ]);
  expect(other.list('images')).toHaveLength(1);
});

test('a capture that fails or is aborted leaves no draft, nor does a killed agent', async () => {
  const abort = new AbortController();
  const uploadBlob = jest
    .fn()
    .mockRejectedValueOnce(new Error('connection reset'))
    .mockImplementationOnce(() => new Promise(() => abort.abort()));
  const { storage, disks, dir, list, run } = await instance({ uploadBlob });
  const before = [list('images'), list('disks')];
  await expect(run('capture', null)).rejects.toThrow('connection reset');
  await expect(storage.runJob(jobOf('capture', null, disks), undefined, abort.signal)).rejects.toThrow('cancelled');
  expect([list('images'), list('disks')]).toEqual(before);

  mkdirSync(join(dir, 'images', 'capture.1.draft'));
  for (const temp of ['images/capture.1.draft/flat.qcow2', 'images/a.qcow2.1.draft', 'disks/b.qcow2.1.draft']) {
    writeFileSync(join(dir, temp), '');
  }
  await site.host('a');
  expect([list('images'), list('disks')]).toEqual(before);
});

test('a capture is uploaded again, from its start, if the gateway goes away', async () => {
  const received: Buffer[] = [];
  const uploadBlob = async (bytes: Readable) => {
    if (received.push(await buffer(bytes)) === 1) throw new UnreachableError('http://gateway', LOST, true);
    return 'sha256:stored';
  };
  const { disks, run } = await instance({ uploadBlob });
  expect(await run('capture', null, { disks: disks.slice(0, 1) })).toMatchObject({ digests: ['sha256:stored'] });
  expect(received).toEqual([received[0], received[0]]);
});

test('a capture has the size that the disk was given, though the guest has not booted since', async () => {
  const { disks, run } = await instance();
  await run('capture', null, { disks: disks.map((disk) => ({ ...disk, sizeMiB: 3 })) });
  expect(site.uploads.map((flat) => [flat.sizeMiB, flat.byteAt()])).toEqual([
    [3, 1],
    [3, 1],
  ]);
});

describe('UEFI variables', () => {
  const variables = { image: null };
  const pathOf = (root: DiskFile): string => root.path.replace(/qcow2$/, 'vars');
  const mark = (root: DiskFile, text: string) => writeFileSync(pathOf(root), text, { flag: 'r+' });
  const markOf = (root: DiskFile): string => readFileSync(pathOf(root)).toString('latin1', 0, 3);

  test('are in a snapshot, and go when it is deleted or fails', async () => {
    const { run, root, disks, storage, list } = await instance();
    await storage.prepare(runOf(disks, { firmware: 'uefi' }), patient);
    const sideFiles = () => list('disks').filter((name) => name.includes('.vars'));
    const before = sideFiles();
    mark(root, 'old');
    await run('snapshot', 's', { variables });
    mark(root, 'new');
    await expect(run('revert', 's', { variables, cancel: true })).rejects.toThrow('cancelled');
    expect(markOf(root)).toBe('new');
    await run('revert', 's', { variables });
    expect(markOf(root)).toBe('old');
    await run('delete-snapshot', 's', { variables });
    await expect(run('snapshot', 't', { variables, cancel: true })).rejects.toThrow('cancelled');
    expect(sideFiles()).toEqual(before);
  });

  test('go with a clone, and with what a revert overwrites, as saved memory does', async () => {
    const { run, root, disks, storage, fileOf } = await instance();
    await storage.prepare(runOf(disks, { firmware: 'uefi' }), patient);
    mark(root, 'old');
    await run('snapshot', 's', { variables });
    mark(root, 'new');
    const [then, now, kept] = [1, 2, 3].map(() => disks.map((disk) => targetOf(disk)));
    const [from, to] = [
      { id: 'from', storage: 'local' },
      { id: 'to', storage: 'local' },
    ];
    writeFileSync(await storage.pathOfMemory(from), 'memory');
    await run('clone', 's', { variables, targets: then });
    await run('clone', null, { variables, targets: now });
    await run('revert', 's', { variables, targets: kept, files: [{ from, to }] });
    expect([then, now, kept, disks].map((each) => markOf(fileOf(each![0]!)))).toEqual(['old', 'new', 'new', 'old']);
    await storage.purge(from.id);
    expect(readFileSync(await storage.pathOfMemory(to), 'utf8')).toBe('memory');
  });

  test('are captured after the disks, and another guest starts from them', async () => {
    const { run, root, storage, fileOf } = await instance();
    await run('snapshot', 'made', { variables });
    mark(root, 'own');
    const [, , digest] = (await run('capture', null, { variables })).digests;
    const start = (blob: RunSpec['variables'], disk = diskOf()) =>
      storage.prepare(runOf([disk], { firmware: 'uefi', variables: blob }), patient).then(() => fileOf(disk));
    const copy = await start({ digest: digest!, url: site.uploads[2]!.path });
    expect(readFileSync(pathOf(copy)).equals(readFileSync(pathOf(root)))).toBe(true);
    await expect(start(site.image(7))).rejects.toThrow("Its UEFI variables have 1048576 bytes, and this host's");
  });
});

test("qemu-img's work shows as progress on its disk, and on no other", async () => {
  const { storage, disks, root } = await instance();
  const source = join(site.root, 'data.raw');
  writeFileSync(source, Buffer.alloc(32 << 20, 1));
  const abort = new AbortController();
  const slowly = ['convert', '-r', '1M', '-f', 'raw', '-O', 'raw'];
  const jail = await Jail.open(undefined, logger);
  const work = qemuImg(jail, (pass) => [...slowly, pass(source, 'read'), pass(root.path, 'write')], abort.signal);
  await until('progress', () => (storage.progressOn(disks)?.doneBytes ?? 0) >= 2 << 20);
  expect(storage.progressOn(disks.slice(1))).toBeUndefined();
  abort.abort();
  await expect(work).rejects.toThrow('aborted');
  expect(storage.progressOn(disks)).toBeUndefined();
});
