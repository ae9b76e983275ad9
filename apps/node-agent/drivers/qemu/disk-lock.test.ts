// A real QEMU holds the lock, as that of a dead host does until its NFS lease ends.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RunSpec } from '#libs/control';
import { jobOf } from '../../storage/storage.testing';
import { diskOf, rerun, runOf, type TestHost, TestHosts, until } from './hosts.testing';
import { bootSectorImage, suspend } from './migration/moves.testing';

let hosts: TestHosts;
let host: TestHost;
let holders: ChildProcess[];

beforeEach(async () => {
  hosts = new TestHosts();
  host = await hosts.add();
  holders = [];
});

afterEach(() => {
  for (const holder of holders) holder.kill('SIGKILL');
  return hosts.remove();
});

const sharedFile = (name: string): string => join(host.options.sharedDir!, 'disks', name);

/** Gives the function that lets go. */
async function lock(name: string): Promise<() => void> {
  const file = { driver: 'file', filename: sharedFile(name) };
  const node = JSON.stringify({ driver: 'raw', 'node-name': 'held', file });
  const args = ['-nodefaults', '-display', 'none', '-S', '-m', '16', '-blockdev', node, '-qmp', 'stdio'];
  const holder = spawn('qemu-system-x86_64', [...args, '-device', 'virtio-blk-pci,drive=held']);
  holders.push(holder);
  await once(holder.stdout, 'data');
  holder.stdin.write('{"execute":"qmp_capabilities"}\n');
  await once(holder.stdout, 'data');
  return () => holder.kill('SIGKILL');
}

async function booted(spec: Partial<RunSpec> = {}) {
  const image = await bootSectorImage(hosts.root);
  const disks = [
    diskOf('root', { image, storage: 'shared' }),
    diskOf('data', { name: 'data', sizeMiB: 1, storage: 'shared' }),
  ];
  const run = runOf({ image, memoryMiB: 64, disks, ...spec });
  await host.boot(run);
  return run;
}

async function stopped(spec: Partial<RunSpec> = {}) {
  const run = await booted(spec);
  host.steer(run, { want: 'gone' });
  await host.endOf(run);
  return run;
}

test.each<[string, Partial<RunSpec>, number]>([
  ['root.qcow2', {}, 1],
  ['data.qcow2', {}, 2],
  ['root.vars', { firmware: 'uefi' }, 1],
])('a boot waits for the lock on %s, given %j and a data disk of %i MiB', async (file, spec, sizeMiB) => {
  const first = await stopped(spec);
  const run = rerun(first);
  const [root, data] = run.spec.disks;
  const grown = { ...run, spec: { ...run.spec, disks: [root!, { ...data!, sizeMiB }] } };
  const unlock = await lock(file);
  host.start(grown);
  await host.waitsForLock(run);
  await sleep(700);
  expect(host.statuses.get(run.run)).toEqual({ state: 'starting', awaitsLock: true });
  unlock();
  await host.reaches(run, 'running');
  expect(host.history.slice(-3, -1)).toEqual([{ state: 'starting', awaitsLock: true }, { state: 'starting' }]);
});

test('a resume waits with its memory loaded, through a restart of its agent', async () => {
  const first = await booted();
  await suspend({ host, run: first });
  const run = rerun(first, { resume: { id: `memory-${first.run}`, storage: 'shared' } });
  const unlock = await lock('data.qcow2');
  host.start(run);
  await host.waitsForLock(run);
  await host.restartAgent();
  host.steer(run, { want: 'running' });
  await sleep(1200);
  expect(host.statuses.get(run.run)).toEqual({ state: 'starting', awaitsLock: true });
  expect(await host.qemuState(run)).toBe('paused');
  unlock();
  await host.reaches(run, 'running');
  expect(await host.qemuState(run)).toBe('running');
});

test('a stop ends the wait, and so does a restart of the agent, which says that nothing failed', async () => {
  const first = await stopped();
  await lock('root.qcow2');
  const [second, third] = [rerun(first), rerun(first)];
  host.start(second);
  await host.waitsForLock(second);
  host.steer(second, { want: 'shutdown' });
  expect(await host.endOf(second)).toEqual({ state: 'exited' });
  host.start(third);
  await host.waitsForLock(third);
  await host.restartAgent();
  expect(await host.endOf(third)).toMatchObject({ state: 'failed', booted: false, awaitsLock: true });
});

test('a job waits for the lock and says so, one that is cancelled ends, and a purge works afterwards', async () => {
  const { disks } = rerun(await stopped()).spec;
  const unlock = await lock('data.qcow2');
  const isWaiting = () => host.driver.progress().some(({ doing }) => doing === 'waiting for the lock on its disk');
  const cancel = new AbortController();
  const cancelled = host.driver.runJob(jobOf('snapshot', 'a', [...disks]), cancel.signal);
  await until('the wait', isWaiting);
  cancel.abort();
  await expect(cancelled).rejects.toThrow('cancelled');

  const job = host.driver.runJob(jobOf('snapshot', 'b', [...disks]), new AbortController().signal);
  await until('the wait', isWaiting);
  await expect(host.driver.purge('data')).rejects.toThrow('in use');
  unlock();
  await expect(job).resolves.toEqual({ digests: [], snapshots: [{ tag: 'b', sizeMiB: 1 }] });
  await host.driver.purge('data');
  expect(existsSync(sharedFile('data.qcow2'))).toBe(false);
});
