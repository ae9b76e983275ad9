import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runProgram } from '#libs/runtime';
import { identifyFolder } from '#libs/slot';
import { jobOf } from '../../storage/storage.testing';
import { diskOf, failed, runOf, type TestHost, TestHosts } from './hosts.testing';
import { bootSectorImage } from './migration/moves.testing';

let hosts: TestHosts;
let host: TestHost;
let shared: string;

beforeEach(async () => {
  hosts = new TestHosts();
  host = await hosts.add();
  shared = host.options.sharedDir!;
  mkdirSync(shared);
});

afterEach(() => hosts.remove());

test('from the moment that a host knows the id of its shared folder, it does no work in one without that', async () => {
  const disks = [diskOf('root', { sizeMiB: 1, storage: 'shared' })];
  const run = runOf({ memoryMiB: 16, disks });
  host.fencing!.renew({ slot: { storage: 'ours', host: 'h1', leaseMs: 3000 }, grant: undefined });
  host.start(run);
  expect(await host.endOf(run)).toEqual(failed(/is not mounted/, false));
  await expect(host.driver.purge('root')).rejects.toThrow('is not mounted');
  await expect(host.driver.runJob(jobOf('snapshot', 'a', disks), new AbortController().signal)).rejects.toThrow(
    'is not mounted',
  );
  expect(readdirSync(shared)).toEqual([]);
  await identifyFolder(shared, 'theirs');
  expect(await host.driver.survey()).toMatchObject({
    storageFault: expect.stringContaining("another cluster's"),
    sharedFreeMiB: 0,
  });
});

test('a read that fails on a shared disk pauses the guest, which goes on once it succeeds', async () => {
  const path = join(shared, 'disks', 'root.qcow2');
  mkdirSync(join(shared, 'disks'));
  await runProgram('qemu-img', ['convert', '-c', '-O', 'qcow2', (await bootSectorImage(hosts.root))!.url, path]);
  const whole = readFileSync(path);
  // The boot sector is in the last cluster. If that cannot be unpacked, its read gives EIO.
  writeFileSync(path, Buffer.from(whole).fill(0xff, (whole.length - 1) & ~0xffff));
  const run = runOf({ memoryMiB: 16, disks: [diskOf('root', { storage: 'shared', exists: true })] });
  host.start(run);
  expect((await host.reaches(run, 'paused')).reason).toContain('fails reads or writes');
  writeFileSync(path, whole, { flag: 'r+' });
  await host.reaches(run, 'running');
});
