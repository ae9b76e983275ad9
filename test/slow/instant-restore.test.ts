// What a host does with disks that are `behind`, where that takes too long for the quick tests.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { kill, qmp, runWith } from '../../apps/node-agent/drivers/qemu/disks/disks.testing';
import {
  blocksAt,
  fileOf,
  filled,
  isMarked,
  progressOf,
  serve,
  TestBackup,
} from '../../apps/node-agent/drivers/qemu/guest/filling.testing';
import { type TestHost, TestHosts, until } from '../../apps/node-agent/drivers/qemu/hosts.testing';
import type { Placed } from '../../apps/node-agent/drivers/qemu/migration/moves.testing';
import { DiskFeed } from '#apps/node-agent/storage';
import { MIB } from '#libs/disk-image';

const hosts = new TestHosts();
const small = join(hosts.root, 'small');
let host: TestHost;
let system: TestBackup;

beforeAll(async () => {
  host = await hosts.add();
  system = await TestBackup.ofTiny(hosts.root);
  mkdirSync(small);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=24m', 'tmpfs', small]);
});

afterAll(async () => {
  execFileSync('umount', ['--lazy', small]);
  await hosts.remove();
});

const blocksFrom = (first: number, count: number): number[] => Array.from({ length: count }, (_, at) => first + at);

function expectBlocks(path: string, blocks: ReadonlyMap<number, Buffer>): void {
  const reads = [...blocks].flatMap(([block, data]) => ['-c', `read -q -P ${data[0]} ${block}M 1M`]);
  expect(execFileSync('qemu-io', ['-r', '-U', ...reads, path], { encoding: 'utf8' })).toBe('');
}

/** A Linux guest with a second disk, whose copy waits for a worker that has gone. */
async function stalledGuest(): Promise<Placed> {
  const backup = new TestBackup(128 * MIB, blocksAt(blocksFrom(8, 100)));
  backup.holdBack(107, 8);
  const [root, data] = [system.disk('root'), backup.disk('data-a')];
  const guest = runWith(host, [root, data], { memoryMiB: 96 });
  host.start(guest.run);
  const [worker] = await Promise.all([serve(guest, data, backup), serve(guest, root, system)]);
  await filled(guest, root);
  await host.sh(guest.run, 'true');
  await worker.stop();
  return guest;
}

test('of a sparse terabyte only the data is fetched, and the disk stays sparse', async () => {
  const far = blocksAt([0, 131_071, 131_072, 700_000, 2 ** 20 - 1]);
  const backup = new TestBackup(2 ** 40, far);
  const [root, disk] = [system.disk('root'), backup.disk('data-a')];
  const guest = runWith(host, [root, disk], { memoryMiB: 96 });
  host.start(guest.run);
  await Promise.all([serve(guest, root, system), serve(guest, disk, backup)]);
  await host.reaches(guest.run, 'running');
  expect(await host.sh(guest.run, 'cat /sys/block/vdb/size')).toBe(`${2 ** 31}\n`);
  await filled(guest, disk);
  await kill(guest);

  expectBlocks(fileOf(host, disk), far);
  expect(backup.readBytes).toBeLessThan(2 * backup.blocks.size * MIB);
  expect(statSync(fileOf(host, disk)).size).toBeLessThan((backup.blocks.size + 2) * MIB);
});

test('in a full pool the copy and a read wait for room, and a copy that is cancelled begins again', async () => {
  const cramped = await hosts.add({ dir: join(hosts.root, 'cramped') });
  const folder = join(cramped.options.dir, 'disks');
  mkdirSync(folder, { recursive: true });
  execFileSync('mount', ['--bind', small, folder]);
  try {
    const backup = new TestBackup(64 * MIB, blocksAt(blocksFrom(0, 48)));
    const [root, disk] = [system.disk('root', { storage: 'shared' }), backup.disk('data-a')];
    const guest = runWith(cramped, [root, disk], { memoryMiB: 96 });
    cramped.start(guest.run);
    await Promise.all([serve(guest, root, system), serve(guest, disk, backup)]);
    await cramped.reaches(guest.run, 'running');
    const stuckJob = (): Promise<{ device: string }> =>
      until('a copy that is stuck', async () => {
        const jobs = (await qmp(guest, 'query-block-jobs')) as { device: string; 'io-status': string }[];
        return jobs.find((job) => job['io-status'] === 'nospace');
      });
    await qmp(guest, 'job-cancel', { id: (await stuckJob()).device });
    await stuckJob();
    const reading = cramped.sh(guest.run, 'dd if=/dev/vdb bs=1M skip=47 count=1 2>/dev/null | md5sum');
    expect((await cramped.reaches(guest.run, 'paused')).reason).toContain('its disk is full');
    expect(isMarked(cramped, disk)).toBe(true);

    execFileSync('mount', ['-o', 'remount,size=512m', small]);
    await filled(guest, disk);
    expect(await reading).toContain(hash('md5', backup.blocks.get(47)!));
    expectBlocks(fileOf(cramped, disk), backup.blocks);
    await kill(guest);
  } finally {
    execFileSync('umount', ['--lazy', folder]);
  }
});

test('a guest that powers off while its copy is stalled has ended', async () => {
  const guest = await stalledGuest();
  // This is what a system writes to ACPI's control register.
  await qmp(guest, 'human-monitor-command', { 'command-line': 'o /h 0x604 0x2000' }).catch(() => undefined);
  expect(await host.endOf(guest.run)).toEqual({ state: 'exited' });
});

test('a stop ends a guest that cannot shut down, though its monitor is silent', async () => {
  const guest = await stalledGuest();
  await expect(qmp(guest, 'stop')).rejects.toThrow('The outcome is unknown');
  expect(host.statuses.get(guest.run.run)).toMatchObject({ state: 'running' });
  host.steer(guest.run, { want: 'shutdown' });
  expect(await host.endOf(guest.run)).toEqual({ state: 'exited' });
});

test('a QEMU that starts just as its worker and its agent go waits for both', async () => {
  const backup = new TestBackup(8 * MIB, blocksAt([0, 7]));
  const disk = backup.disk('root');
  const guest = runWith(host, [disk]);
  host.start(guest.run);
  const worker = serve(guest, disk, backup);
  const { listen } = DiskFeed.prototype;
  jest.spyOn(DiskFeed.prototype, 'listen').mockImplementationOnce(async function (this: DiskFeed) {
    await (await worker).stop();
    await listen.call(this);
  });
  await until('its QEMU', () => existsSync(join(host.folderOf(guest.run), 'monitor.sock')));
  await host.restartAgent();
  host.steer(guest.run, { want: 'running' });
  await expect(host.qemuState(guest.run)).rejects.toThrow('The outcome is unknown');
  expect(progressOf(guest)?.doing).toBe('waiting for a backup-worker');

  await serve(guest, disk, backup);
  await filled(guest, disk);
  expectBlocks(fileOf(host, disk), backup.blocks);
});
