import { execFileSync } from 'node:child_process';
import {
  closeSync,
  constants,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import type { PoolOrder } from '#libs/control';
import { IS_ROOT } from '../../../../libs/jail/jail.testing';
import { files } from '../../system/files';
import { Bench, targetOf } from '../bench.testing';
import { diskOf, patient, runOf, Site, type TestStorage } from '../storage.testing';
import { MARKER } from './dir/marker';

const site = new Site();

type DirOrder = Extract<PoolOrder, { kind: 'dir' }>;

function poolOf(name: string, shared: boolean): DirOrder {
  mkdirSync(join(site.root, name));
  return { kind: 'dir', id: `id-of-${name}`, name, path: join(site.root, name), shared };
}

async function reportOf({ storage }: TestStorage, order: PoolOrder) {
  await storage.obey({ pools: [order] });
  return (await storage.survey()).pools.find(({ name }) => name === order.name);
}

function unmount({ path }: DirOrder): void {
  renameSync(path, `${path}.away`);
  mkdirSync(path);
}

test('a pool is there while it is ordered, and its folder is never made', async () => {
  const [host, order] = [await site.host(), poolOf('fast', false)];
  const run = runOf([diskOf({ storage: 'fast' })]);
  rmSync(order.path, { recursive: true });
  expect(await reportOf(host, order)).toMatchObject({
    freeMiB: 0,
    fault: expect.stringMatching(/pool fast does not exist$/),
  });
  await expect(host.storage.prepare(run, patient)).rejects.toThrow('does not exist');

  mkdirSync(order.path);
  const { totalMiB, freeMiB, ...rest } = (await reportOf(host, order))!;
  expect([rest, freeMiB > 0 && freeMiB <= totalMiB]).toEqual([{ name: 'fast' }, true]);
  const { consoleLog } = await host.storage.prepare(run, patient);
  expect(await host.storage.findConsoleLog(run.spec.disks[0]!.id)).toBe(consoleLog);

  expect([await host.storage.obey({ pools: [order] }), await host.storage.obey({})]).toEqual([false, true]);
  expect((await host.storage.survey()).pools.map(({ name }) => name)).toEqual(['local', 'shared']);
  await expect(host.storage.purge('fast/-/disk')).rejects.toThrow('this host has none');
});

test('the next agent knows a pool of its own from a bare mount point', async () => {
  const [host, order] = [await site.host(), poolOf('fast', false)];
  await reportOf(host, order);
  await host.storage.close();
  unmount(order);
  const { storage } = await site.host();
  await expect(storage.purge('fast/-/disk')).rejects.toThrow('is not mounted');
  await expect(storage.prepare(runOf([diskOf({ storage: 'fast' })]), patient)).rejects.toThrow('is not mounted');
  expect(readdirSync(order.path)).toEqual([]);
});

test('hosts agree on the id of a shared pool, and one that finds another is at fault', async () => {
  const order = poolOf('nas', true);
  const reports = await Promise.all(['a', 'b'].map(async (name) => reportOf(await site.host(name), order)));
  const folderId = readFileSync(join(order.path, MARKER), 'utf8').trim();
  expect(reports.map((report) => report?.folderId)).toEqual([folderId, folderId]);
  unmount(order);
  const late = await site.host('c');
  expect((await reportOf(late, { ...order, folderId }))?.fault).toContain('is not mounted');
  writeFileSync(join(order.path, MARKER), 'other');
  expect((await reportOf(late, { ...order, folderId }))?.fault).toContain('is other storage');
});

test('a pool that hangs holds up no other', async () => {
  const [{ storage }, stuck, fine] = [await site.host(), poolOf('stuck', true), poolOf('fine', true)];
  await storage.obey({ pools: [stuck, fine] });
  // To open a pipe that nobody writes to takes a thread for good, as a call on a dead mount does.
  const pipe = join(stuck.path, 'pipe');
  execFileSync('mkfifo', [pipe]);
  const hung = Promise.allSettled(Array.from({ length: 16 }, () => files.readAt(pipe, 0, 1)));
  const disk = diskOf({ storage: 'fine' });
  const { consoleLog } = await storage.prepare(runOf([disk]), patient);
  expect(await storage.findConsoleLog(disk.id)).toBe(consoleLog);
  const { pools } = await storage.survey();
  expect(pools.filter(({ freeMiB }) => freeMiB === 0).map(({ name }) => name)).toEqual(['stuck']);
  closeSync(openSync(pipe, constants.O_WRONLY));
  await hung;
});

test('disks are listed in order, a page at a time, without drafts and side files', async () => {
  const { storage, dir } = await site.host();
  const ids = Array.from({ length: 2001 }, (_, index) => `d${String(index).padStart(4, '0')}`);
  for (const name of [...ids.map((id) => `${id}.qcow2`), 'a.incoming', 'a.vars', 'a.qcow2.1.draft'])
    writeFileSync(join(dir, 'disks', name), '');
  const first = await storage.listDisks('local');
  expect([first.disks.map(({ id }) => id), first.hasMore]).toEqual([ids.slice(0, 2000), true]);
  expect(await storage.listDisks('local', ids[1999])).toEqual({
    disks: [{ id: ids[2000], storage: 'local' }],
    hasMore: false,
  });
});

(IS_ROOT ? test : test.skip)('a move that fills its target fails, and leaves nothing there', async () => {
  const [bench, order] = [new Bench(site, await site.host()), poolOf('small', false)];
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=3m', 'drover-test', order.path]);
  try {
    await bench.host.storage.obey({ pools: [order] });
    const disks = await bench.make({ sizeMiB: 8 });
    await bench.io(disks[1]!, ['write -P 1 0 4M']);
    const targets = disks.map((disk) => targetOf(disk, { storage: 'small' }));
    await expect(bench.run('move', null, disks, { targets })).rejects.toThrow(/no space left/i);
    expect(readdirSync(join(order.path, 'disks'))).toEqual([]);

    await bench.run('move', null, disks.slice(0, 1), { targets: targets.slice(0, 1) });
    await expect(bench.run('snapshot', 's', targets.slice(0, 1))).rejects.toThrow('too little disk space');
    expect(await bench.read([...disks, targets[0]!])).toEqual(['9,9,9,9', '1,1,1,1', '9,9,9,9']);
  } finally {
    execFileSync('umount', ['--lazy', order.path]);
  }
});
