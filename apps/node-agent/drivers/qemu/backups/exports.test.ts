import { randomBytes, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { RunSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { UEFI_FILES } from '#libs/runtime';
import { files } from '../../../system/files';
import {
  after,
  bootWith,
  devicesOf,
  io,
  kill,
  newDisk,
  nodeCountOf,
  read,
  snapshot,
  steerTo,
} from '../disks/disks.testing';
import { type TestHost, TestHosts, until } from '../hosts.testing';
import { bootSectorImage, newKey, type Placed } from '../migration/moves.testing';
import { Monitor } from '../monitor';
import { fill, keeping, Series, TestJob } from './backups.testing';

const hosts = new TestHosts();
let here: TestHost;
let image: RunSpec['image'];

/** cli; hlt. It is also the first byte of the image. */
const HALT = [[0xfa, 0xf4]];
const BOOT = 0xfa;

beforeAll(async () => {
  [here, image] = await Promise.all([hosts.add(), bootSectorImage(hosts.root, HALT)]);
});
afterAll(() => hosts.remove());
afterEach(() => jest.restoreAllMocks());

const disksOf = ({ run }: Placed) => run.spec.disks;

const scratchBytesOf = ({ run }: Placed): number =>
  readdirSync(`/proc/${here.pidOf(run)}/fd`)
    .map((name) => `/proc/${here.pidOf(run)}/fd/${name}`)
    .filter((path) => readlinkSync(path).includes('/exports/'))
    .reduce((sum, path) => sum + 512 * statSync(path).blocks, 0);

const daemons = (): number[] =>
  readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, 'utf8')
    .split(' ')
    .filter((pid) => pid !== '' && readFileSync(`/proc/${pid}/comm`, 'utf8').startsWith('qemu-storage'))
    .map(Number);

describe('a guest that runs', () => {
  let guest: Placed;
  let nodes: number;

  beforeAll(async () => {
    guest = await bootWith(here, [newDisk('root', { image }), newDisk('data-a', { storage: 'shared' })]);
    await fill(guest, 'root', 2, 1);
    await snapshot(guest, disksOf(guest), 'below');
    await fill(guest, 'root', 4, 2);
    await io(guest, 'data-a', 'write -q -f -P 3 0 8M');
    nodes = await nodeCountOf(guest);
  });
  afterEach(async () => {
    await TestJob.endAll();
    await until('the export to go', () => !here.recordOf(guest.run).exporting);
    expect(await nodeCountOf(guest)).toBe(nodes);
    expect(scratchBytesOf(guest)).toBe(0);
    expect(readdirSync(join(here.options.dir, 'exports'))).toEqual([]);
  });

  test('is read as of one instant while it writes, with the zeros of its whole chain known', async () => {
    const job = new TestJob(here, disksOf(guest));
    const opened = await job.open();
    expect(opened.answer.instant).toMatchObject({ whyNotQuiesced: 'its guest agent does not answer', files: {} });
    expect(await opened.allocated()).toEqual([0, 2, 4]);
    for (const block of [2, 6]) await fill(guest, 'root', block, 7);
    await fill(guest, 'data-a', 1, 8);
    expect(await opened.cells()).toEqual([BOOT, 0, 1, 0, 2, 0, 0, 0]);
    expect(await opened.cells('data-a')).toEqual(Array(8).fill(3));
    await expect(opened.bytes('root', newKey())).rejects.toThrow(/nbdcopy/);
    await expect(opened.write('root', Buffer.alloc(MIB))).rejects.toThrow(/read-only/);
    await opened.progress(5);
    expect(here.driver.progress()).toContainEqual({
      id: job.order.job,
      doing: 'copying',
      doneBytes: 5,
      totalBytes: null,
    });

    const next = await job.open();
    expect(next.answer.key).not.toBe(opened.answer.key);
    expect(await next.cells()).toEqual([BOOT, 0, 7, 0, 2, 0, 7, 0]);
    await expect(opened.progress()).rejects.toThrow('A later attempt has ended this export.');
    await expect(job.open(undefined, undefined, opened.attempt)).rejects.toThrow('A later attempt');
    expect(await job.finish()).toEqual({ digests: [] });
    await expect(next.bytes()).rejects.toThrow(/refused/);
  });

  test('keeps the checkpoints that the latest order lists, and records on through a backup that fails', async () => {
    const disks = disksOf(guest);
    const [first, second] = [new Series(), new Series()];
    expect(await first.backUp(here, disks)).toEqual([null, null]);
    await fill(guest, 'root', 1, 9);
    const failing = new TestJob(here, disks, keeping(disks, first.checkpoint!));
    const opened = await failing.open(first.checkpoint);
    await fill(guest, 'root', 3, 9);
    expect(await opened.changed()).toEqual([1]);
    await failing.cancel();
    await io(guest, 'root', 'discard -q 4M 64k');

    const job = new TestJob(here, disks, keeping(disks, first.checkpoint!, opened.checkpoint));
    expect(await (await job.open(opened.checkpoint)).changed()).toBeNull();
    await job.cancel();
    expect(await first.backUp(here, disks)).toEqual([[1, 3, 4], []]);
    await second.backUp(here, disks);
    expect(await first.backUp(here, disks)).toEqual([null, null]);
  });

  test('has one disk read by itself, under a name that shares no checkpoint with another', async () => {
    const [volume, series] = [disksOf(guest)[1]!, new Series()];
    await series.backUp(here, [{ ...volume, name: 'files' }]);
    await fill(guest, 'data-a', 5, 3);
    expect(await series.backUp(here, [{ ...volume, name: 'files' }])).toEqual([[5]]);
    expect(await series.backUp(here, [volume])).toEqual([null]);
  });

  test('can be paused and unpaused meanwhile', async () => {
    await steerTo(guest, 'paused');
    const job = new TestJob(here, disksOf(guest));
    const opened = await job.open();
    expect(opened.answer.instant?.whyNotQuiesced).toBe('it was paused');
    await steerTo(guest, 'running');
    await fill(guest, 'data-a', 0, 3);
    expect(scratchBytesOf(guest)).toBeGreaterThan(0);
    await steerTo(guest, 'paused');
    await opened.progress();
    await job.finish();
    expect(scratchBytesOf(guest)).toBe(0);
    await steerTo(guest, 'running');
  });

  test('goes on writing when the scratch space is full, and only the backup fails', async () => {
    jest.spyOn(files, 'freeBytes').mockResolvedValue(48 * MIB);
    const job = new TestJob(here, disksOf(guest).slice(1));
    const opened = await job.open();
    await io(guest, 'data-a', 'write -q -f -P 4 0 8M');
    await io(guest, 'data-a', 'flush');
    await expect(opened.bytes('data-a')).rejects.toThrow(/nbdcopy/);
    await expect(opened.progress()).rejects.toThrow(/than fits in the 4 MiB of scratch space/);
    expect(await here.qemuState(guest.run)).toBe('running');
    expect(await (await job.open()).cells('data-a')).toEqual(Array(8).fill(4));
    await job.finish();
  });

  test('gets back the scratch space when the host runs low, and no export begins without any', async () => {
    const job = new TestJob(here, disksOf(guest));
    const opened = await job.open();
    jest.spyOn(files, 'freeBytes').mockResolvedValue(20 * MIB);
    await until('the export to go', () => !here.recordOf(guest.run).exporting);
    await expect(opened.progress()).rejects.toThrow('The host has only 20 MiB free');
    await expect(job.open()).rejects.toThrow('too little space to back up a guest that runs: 20 MiB are free');
    await job.cancel();
  });

  test.each(['blockdev-add', 'qom-set', 'blockdev-reopen', 'block-export-add'])(
    'is cleared of what an agent left that died after %s',
    async (command) => {
      const before = await devicesOf(guest);
      const job = new TestJob(here, disksOf(guest));
      await new Promise<void>((resolve) => {
        after(command, () => void here.restartAgent().then(resolve));
        job.open().catch(() => undefined);
      });
      expect(here.recordOf(guest.run).exporting).toHaveLength(2);
      const again = new TestJob(here, disksOf(guest), job.order);
      const progress = { doing: 'copying', doneBytes: 0, totalBytes: null };
      await expect(here.driver.exports.noteProgress(job.order.job, 'old', progress)).rejects.toThrow(/restarted/);
      expect(await (await again.open()).cells('data-a')).toEqual(Array(8).fill(4));
      // This time the job does not come back.
      await here.restartAgent();
      await steerTo(guest, 'running');
      await until('the export to go', () => !here.recordOf(guest.run).exporting);
      expect(await devicesOf(guest)).toEqual(before);
    },
  );
});

test('a guest that stops fails its backup at once, and keeps its checkpoint', async () => {
  const [guest, series] = [await bootWith(here, [newDisk('root', { image })]), new Series()];
  const disks = disksOf(guest);
  await series.backUp(here, disks);
  const job = new TestJob(here, disks, keeping(disks, series.checkpoint!));
  const opened = await job.open();
  await fill(guest, 'root', 3, 1);
  await kill(guest);
  await expect(job.result).rejects.toThrow('The guest stopped during the backup.');
  await expect(opened.progress()).rejects.toThrow('The guest stopped during the backup.');
  expect(await series.backUp(here, disks)).toEqual([[3]]);
  expect(series.cells()).toEqual([BOOT, 0, 0, 1, 0, 0, 0, 0]);
});

test('a guest with UEFI variables is stopped for the instant, and the next agent lets it go on', async () => {
  const guest = await bootWith(here, [newDisk('root', { image })], { firmware: 'uefi', memoryMiB: 64 });
  const calls = jest.spyOn(Monitor.prototype, 'call');
  const job = new TestJob(here, disksOf(guest));
  const { instant } = (await job.open()).answer;
  const steps = calls.mock.calls.map(([command]) => command).filter((name) => /^(stop|cont|trans|.*reopen)/.test(name));
  expect(steps).toEqual(['stop', 'transaction', 'blockdev-reopen', 'cont']);
  expect(gunzipSync(Buffer.from(instant!.files['uefi.vars']!, 'base64'))).toHaveLength(
    statSync(UEFI_FILES.blankVariables).size,
  );
  calls.mockRestore();
  await new Promise<void>((resolve) => {
    after('stop', () => void here.restartAgent().then(resolve));
    job.open().catch(() => undefined);
  });
  await until('the guest to go on', async () => (await here.qemuState(guest.run)) === 'running');
  await kill(guest);
});

describe('disks at rest', () => {
  afterEach(() => {
    expect(daemons()).toEqual([]);
    expect(readdirSync(join(here.options.dir, 'exports'))).toEqual([]);
  });

  test('are made if they never were, and a call may overtake the order', async () => {
    const [disks, job] = [[newDisk('root', { image }), newDisk('data-a', { sizeMiB: 2 })], randomUUID()];
    const early = here.driver.exports.open({ job, attempt: 'first' });
    const running = new TestJob(here, disks, { job });
    const opened = await running.open(undefined, undefined, 'first');
    expect([null, opened.answer]).toContainEqual(await early);
    expect(opened.answer.instant).toEqual({ checkpoint: expect.any(String), whyNotQuiesced: null, files: {} });
    expect([await opened.allocated(), await opened.cells('data-a')]).toEqual([[0], [0, 0]]);
    const [daemon] = daemons();
    expect(readFileSync(`/proc/${daemon}/cmdline`, 'utf8')).not.toContain(opened.answer.key);
    expect(readFileSync(`/proc/${daemon}/status`, 'utf8')).toMatch(/^NoNewPrivs:\t1$/m);
    await running.finish();
  });

  test('keep their checkpoint when the daemon is killed', async () => {
    const [disks, series] = [[newDisk('root', { image })], new Series()];
    await series.backUp(here, disks);
    const job = new TestJob(here, disks, keeping(disks, series.checkpoint!));
    const opened = await job.open();
    process.kill(daemons()[0]!, 'SIGKILL');
    await until('its end', () => opened.progress().catch(() => true));
    await expect(opened.progress()).rejects.toThrow('ended: it was killed by SIGKILL');
    expect(await (await job.open(series.checkpoint)).changed()).toEqual([]);
    await job.cancel();
  });

  test('fail the job if one is missing', async () => {
    const job = new TestJob(here, [newDisk('root', { exists: true })]);
    await expect(job.open()).rejects.toThrow('Its disk is missing');
    await expect(job.result).rejects.toThrow('Its disk is missing');
  });

  test('are filled by a restore, across a restart of the agent, and then boot', async () => {
    const disks = [newDisk('root'), newDisk('data-a', { storage: 'shared' })];
    const [data, variables] = [randomBytes(8 * MIB), randomBytes(statSync(UEFI_FILES.blankVariables).size)];
    const job = new TestJob(here, disks, { kind: 'restore' });
    await expect(job.open(undefined, { 'uefi.vars': 'bm8=' })).rejects.toThrow('are damaged');
    const first = await job.open(undefined, { 'uefi.vars': gzipSync(variables).toString('base64') });
    expect([first.answer.instant, await first.allocated()]).toEqual([undefined, []]);
    await first.write('root', Buffer.alloc(MIB, 0xf4));
    await here.restartAgent();
    const again = new TestJob(here, disks, job.order);
    await (await again.open()).write('data-a', data);
    await again.finish();
    await new TestJob(here, disks, { ...job.order, finished: true }).result;

    expect(readFileSync(join(here.options.dir, 'disks', `${disks[0]!.id}.vars`))).toEqual(variables);
    const guest = await bootWith(here, disks);
    expect([await read(guest, 'root', 1), await read(guest, 'data-a', 2)]).toEqual([[0xf4], [data[0], data[65_536]]]);
    await kill(guest);
  });

  test('that are missing are not reported as restored', async () => {
    const job = new TestJob(here, [newDisk('root')], { kind: 'restore', finished: true });
    await expect(job.result).rejects.toThrow('Its disk is missing');
  });
});
