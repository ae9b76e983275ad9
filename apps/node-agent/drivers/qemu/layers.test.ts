// Layers under a QEMU that is jailed, and so can reach a file only through what it was handed.
import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { DiskSpec, JobOrder, Run } from '#libs/control';
import { targetOf } from '../../storage/bench.testing';
import { jobOf, patient } from '../../storage/storage.testing';
import { diskOf, rerun, runOf, type TestHost, TestHosts } from './hosts.testing';

const hosts = new TestHosts();
afterAll(() => hosts.remove());

async function io(host: TestHost, { run }: Run, command: string): Promise<void> {
  const [{ qdev }] = (await host.driver.monitor(run, 'query-block', {})) as [{ qdev: string }];
  await host.driver.monitor(run, 'human-monitor-command', { 'command-line': `qemu-io -d ${qdev} "${command}"` });
}

test('a guest in a defined pool is snapshotted, cloned and merged as it runs, by one agent after another', async () => {
  const host = await hosts.add();
  const path = join(hosts.root, 'pool');
  mkdirSync(path);
  await host.driver.provide({ pools: [{ kind: 'dir', id: 'p', name: 'fast', path, shared: true }] });
  const disk = diskOf(randomUUID(), { sizeMiB: 8, storage: 'fast' });
  const depthOf = ({ id }: DiskSpec) =>
    readdirSync(join(path, 'disks', `${id}.layers`)).filter((name) => name.endsWith('.qcow2')).length;
  const job = (kind: JobOrder['kind'], tag: string | null, targets?: DiskSpec[]) =>
    host.driver.runJob({ ...jobOf(kind, tag, [disk]), targets }, patient);
  let run = runOf({ disks: [disk] });
  await host.boot(run);
  await io(host, run, 'write -P 1 0 2M');
  await job('snapshot', 'a');
  const copy = targetOf(disk);
  await job('clone', 'a', [copy]);
  const clone = runOf({ disks: [copy] });
  await host.boot(clone);

  // No orders have come, and it finds the pool all the same.
  await host.restartAgent();
  for (const tag of ['b', 'c', 'd']) {
    await io(host, run, 'write -P 2 4M 1M');
    await job('snapshot', tag);
  }
  expect((await job('delete-snapshot', 'b')).snapshots).toEqual([
    { tag: 'a', sizeMiB: 3 },
    { tag: 'c', sizeMiB: 2 },
    { tag: 'd', sizeMiB: 2 },
  ]);
  await job('delete-snapshot', 'a');
  expect(depthOf(disk)).toBe(4);

  for (const each of [clone, run]) {
    host.steer(each, { want: 'gone' });
    await host.endOf(each);
  }
  await host.driver.purge(`fast/-/${copy.id}`);
  await host.boot((run = rerun(run)));
  for (const tag of ['c', 'd']) await job('delete-snapshot', tag);
  expect(depthOf(disk)).toBe(2);
  await job('snapshot', 'e');
  expect(await host.qemuState(run)).toBe('running');
});
