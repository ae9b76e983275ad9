import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { DiskSpec, JobOrder } from '#libs/control';
import { IS_ROOT } from '../../../../../libs/jail/jail.testing';
import { type TestHost, TestHosts, until } from '../hosts.testing';
import { bootSectorImage, Move, type Placed } from '../migration/moves.testing';
import {
  after,
  bootFrom,
  bootWith,
  current,
  dieAfter,
  filesOpenIn,
  io,
  jobOf,
  kill,
  moveJob,
  newDisk,
  nodeCountOf,
  perform,
  qmp,
  read,
  snapshot,
  steerTo,
  write,
} from './disks.testing';

const hosts = new TestHosts();
let here: TestHost;

beforeAll(async () => {
  here = await hosts.add();
});
afterAll(() => hosts.remove());
afterEach(() => jest.restoreAllMocks());

const endsOf = ({ disks, targets }: JobOrder) => ({ from: disks[0]!, to: targets![0]! });

const filesOf = ({ id }: DiskSpec): string[] =>
  readdirSync(hosts.root, { recursive: true, encoding: 'utf8' }).filter((path) => path.includes(id));

async function purge(disk: DiskSpec): Promise<void> {
  await here.driver.purge(disk.id);
  expect(filesOf(disk)).toEqual([]);
}

/** QEMU never closes the descriptors that it was started with. */
function bytesHeldBy({ run }: Placed, { id }: DiskSpec): number {
  const folder = `/proc/${here.pidOf(run)}/fd`;
  const held = readdirSync(folder).filter((name) => readlinkSync(join(folder, name)).includes(id));
  return held.reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
}

async function bootAndWrite(): Promise<Placed> {
  const guest = await bootWith(here, [newDisk('root')]);
  await write(guest, 'root', 0, 1);
  return guest;
}

/** Purges the other, and starts a new guest from it. */
async function expectOnly(guest: Placed, kept: DiskSpec, other: DiskSpec, blocks: number[]): Promise<void> {
  await purge(other);
  if (here.lives(guest.run)) await kill(guest);
  const next = await bootFrom(guest, [kept]);
  expect(await read(next, 'root', blocks.length)).toEqual(blocks);
  await kill(next);
}

test('a disk moves there and back with its snapshots, and with all that the guest writes meanwhile', async () => {
  const disk = newDisk('data-a');
  const guest = await bootWith(here, [newDisk('root'), disk]);
  await write(guest, 'data-a', 0, 1);
  await snapshot(guest, [disk], 's1');
  const [nodes, seen] = [await nodeCountOf(guest), here.history.length];
  for (const [index, storage] of ['shared', 'local'].entries()) {
    const job = moveJob(guest, 'data-a', storage);
    after('blockdev-mirror', async () => {
      await write(guest, 'data-a', 1 + index, 2 + index);
      expect(here.driver.progress()).toMatchObject([{ id: job.job, doing: 'copying a disk' }]);
    });
    expect((await perform(guest, job)).snapshots).toEqual([{ tag: 's1', sizeMiB: 1 }]);
    await purge(endsOf(job).from);
    expect(bytesHeldBy(guest, endsOf(job).from)).toBe(0);
  }
  expect(await read(guest, 'data-a', 4)).toEqual([1, 2, 3, 0]);
  expect(await nodeCountOf(guest)).toBe(nodes);
  expect(here.history.slice(seen).filter(({ state }) => state !== 'running')).toEqual([]);

  const { disks } = current(guest).run.spec;
  await snapshot(guest, disks, 's2');
  await kill(guest);
  await perform(guest, jobOf(guest, 'revert', disks.slice(1), { tag: 's1' }));
  const next = await bootFrom(guest, disks);
  expect(await read(next, 'data-a', 3)).toEqual([1, 0, 0]);
  await kill(next);
});

const PRINTER = [
  [0xba, 0xf8, 0x03, 0xb0, 0x41, 0xee], // print A
  [0xf4, 0xeb, 0xfd], // hlt, for ever
];

const print = (guest: Placed, letter: string) =>
  qmp(guest, 'human-monitor-command', { 'command-line': `o /b 0x3f8 ${letter.charCodeAt(0)}` });

test('a root disk of hardware version 1 takes its console log along, and the guest can then be migrated', async () => {
  const image = await bootSectorImage(hosts.root, PRINTER);
  const guest = await bootWith(here, [newDisk('root', { image })], { hardware: undefined });
  const job = moveJob(guest, 'root', 'shared');
  const { from, to } = endsOf(job);
  await until('its first words', async () => (await here.driver.consoleLog(from.id)).includes('A'));
  after('blockdev-mirror', () => print(guest, 'B'));
  await perform(guest, job);
  await purge(from);
  await print(guest, 'C');
  expect(String(await here.driver.consoleLog(to.id))).toMatch(/ABC$/);
  const moved = await Move.whole(current(guest), await hosts.add());
  expect(await read(moved, 'root', 1)).toEqual([PRINTER[0]![0]]);
  await kill(moved);
});

test('UEFI variables move with the root disk, twice, and a paused guest stays paused', async () => {
  const guest = await bootWith(here, [newDisk('root')], { firmware: 'uefi', memoryMiB: 64 });
  await steerTo(guest, 'paused');
  const mark = (offset: number) =>
    qmp(guest, 'human-monitor-command', {
      'command-line': `qemu-io -d /machine/system.flash1 "write -q -P 77 ${offset} 512"`,
    });
  for (const [index, storage] of ['shared', 'local'].entries()) {
    const job = moveJob(guest, 'root', storage);
    after('blockdev-mirror', () => mark(0x10000 + index * 512));
    await perform(guest, job);
    await purge(endsOf(job).from);
  }
  await mark(0x10400);
  const variables = readFileSync(join(here.options.dir, 'disks', `${current(guest).run.spec.disks[0]!.id}.vars`));
  expect(variables.subarray(0x10000, 0x10600)).toEqual(Buffer.alloc(0x600, 77));
  expect(await here.qemuState(guest.run)).toBe('paused');
  await kill(guest);
});

const STEPS = [
  ['blockdev-mirror', false],
  ['stop', false],
  ['block-job-cancel', false],
  ['job-dismiss', true],
  ['qom-set', true],
  ['cont', true],
  ['blockdev-del', true],
] as const;

test.each(STEPS)('if the agent dies after %s, the guest goes on with one whole copy', async (command, isPublished) => {
  const guest = await bootAndWrite();
  const job = moveJob(guest, 'root', 'shared');
  const { from, to } = endsOf(job);
  await dieAfter(command, guest, job);
  await until('it to go on', async () => (await here.qemuState(guest.run)) === 'running');
  await write(guest, 'root', 1, 2);
  const cancelled = perform(guest, { ...job, cancel: true });
  await (isPublished ? cancelled : expect(cancelled).rejects.toThrow('cancelled'));
  await (isPublished ? expectOnly(guest, to, from, [1, 2]) : expectOnly(guest, from, to, [1, 2]));
});

test('the next agent does the move again', async () => {
  const guest = await bootAndWrite();
  const job = moveJob(guest, 'root', 'shared');
  await dieAfter('block-job-cancel', guest, job);
  await perform(guest, job);
  await write(guest, 'root', 1, 2);
  await expectOnly(guest, endsOf(job).to, endsOf(job).from, [1, 2]);
});

test.each(STEPS.slice(0, -1))(
  'if QEMU dies after %s, one copy has all that was synced',
  async (command, isPublished) => {
    const guest = await bootAndWrite();
    const job = moveJob(guest, 'root', 'shared');
    const { from, to } = endsOf(job);
    after(command, () => process.kill(here.pidOf(guest.run), 'SIGKILL'));
    const moving = perform(guest, job);
    await (isPublished ? moving : expect(moving).rejects.toThrow('The guest stopped during the move.'));
    await here.endOf(guest.run);
    await (isPublished ? expectOnly(guest, to, from, [1]) : expectOnly(guest, from, to, [1]));
  },
);

test('a draft that another host discards at the last moment leaves the guest with its source', async () => {
  const [guest, other] = [await bootAndWrite(), await hosts.add()];
  const job = moveJob(guest, 'root', 'shared');
  after('block-job-cancel', () => perform({ ...guest, host: other }, { ...job, cancel: true }).catch(() => undefined));
  await expect(perform(guest, job)).rejects.toThrow('discarded');
  expect(await here.qemuState(guest.run)).toBe('running');
  await write(guest, 'root', 1, 2);
  await expectOnly(guest, endsOf(job).from, endsOf(job).to, [1, 2]);
});

(IS_ROOT ? test : test.skip)('a target that fills up fails the move, and gets its space back', async () => {
  const path = join(hosts.root, 'small');
  mkdirSync(path);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'small', path]);
  try {
    await here.driver.provide({ pools: [{ name: 'small', id: 'small', kind: 'dir', path, shared: false }] });
    const guest = await bootAndWrite();
    await io(guest, 'root', 'write -q -P 3 1M 6M');
    const job = moveJob(guest, 'root', 'small');
    const { from, to } = endsOf(job);
    await expect(perform(guest, job)).rejects.toThrow('No space left');
    await write(guest, 'root', 1, 2);
    await here.driver.purge(`small/project/${to.id}`);
    expect(filesOpenIn(guest)).not.toContain(to.id);
    await expectOnly(guest, from, to, [1, 2]);
  } finally {
    await here.driver.provide({});
    execFileSync('umount', ['--lazy', path]);
  }
});
