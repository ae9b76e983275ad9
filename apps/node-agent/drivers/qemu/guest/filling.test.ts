import { execFileSync } from 'node:child_process';
import { hash, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { feedDisk } from '../../../../backup-worker/feed';
import type { DiskSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { UEFI_FILES, waitAtMost } from '#libs/runtime';
import { current, io, jobOf, kill, perform, qmp, runWith, snapshot } from '../disks/disks.testing';
import { failed, rerun, type TestHost, TestHosts, until } from '../hosts.testing';
import { Move, newKey, orderSave, type Placed } from '../migration/moves.testing';
import { blocksAt, fileOf, filled, isMarked, progressOf, serve, TestBackup, type TestWorker } from './filling.testing';

const hosts = new TestHosts();
let host: TestHost;
let other: TestHost;

beforeAll(async () => {
  [host, other] = [await hosts.add(), await hosts.add()];
});

afterAll(() => hosts.remove());

const waitsForWorker = (guest: Placed): Promise<boolean> =>
  until('the wait for a worker', () => progressOf(guest)?.doing === 'waiting for a backup-worker');

/** The disk in that file, as it reads with nothing below it. */
function rawOf(path: string): Buffer {
  const raw = join(hosts.root, 'disk.raw');
  execFileSync('qemu-img', ['convert', '-U', '-O', 'raw', path, raw]);
  return readFileSync(raw);
}

describe('a Linux guest whose disks are behind, each test going on from the last', () => {
  // The copy crawls through the middle and cannot pass its end, so the blocks after that stay with the worker.
  const MIDDLE = Array.from({ length: 64 }, (_, index) => 8 + index);
  const [WRITTEN, ZEROED, DISCARDED, LOST, FROZEN, RESTARTED, HOLE] = [79, 80, 81, 82, 83, 84, 90];
  const backup = new TestBackup(
    96 * MIB,
    blocksAt([0, ...MIDDLE, WRITTEN, ZEROED, DISCARDED, LOST, FROZEN, RESTARTED]),
  );
  const release = backup.holdBack(MIDDLE.at(-1)!, MIDDLE[0]);
  const data = backup.disk('data-a', { storage: 'shared' });
  let root: DiskSpec;
  let guest: Placed;
  let worker: TestWorker;

  const sh = (script: string): Promise<string> => guest.host.sh(guest.run, script);
  const digestIn = async (block: number): Promise<string> =>
    (await sh(`dd if=/dev/vdb bs=1M skip=${block} count=1 2>/dev/null | md5sum`)).slice(0, 32);
  const digestOf = (block: number): string => hash('md5', backup.blocks.get(block)!);

  test('waits for its worker, and then boots before all is copied', async () => {
    const system = await TestBackup.ofTiny(hosts.root);
    root = system.disk('root', { storage: 'shared' });
    guest = runWith(host, [root, data], { memoryMiB: 96 });
    const early = serve(guest, data, backup);
    host.start(guest.run);
    worker = await early;
    await waitsForWorker(guest);
    expect(host.statuses.get(guest.run.run)?.state ?? 'starting').toBe('starting');

    const rootWorker = await serve(guest, root, system);
    await host.reaches(guest.run, 'running');
    expect(await sh('hostname')).toBe('web-1\n');
    await filled(guest, root);
    await rootWorker.ended;
    expect(host.statuses.get(guest.run.run)).toMatchObject({ filled: [root.id] });
    expect(progressOf(guest)).toMatchObject({ doing: 'restoring a disk', totalBytes: system.bytes + backup.bytes });
    expect([isMarked(host, root), isMarked(host, data)]).toEqual([false, true]);
    expect(await host.driver.openFeed(guest.run.run, root.id, {})).toBeNull();
  });

  test('writes and zeroes where the copy has not been yet, and QEMU ignores a discard meanwhile', async () => {
    for (const block of [WRITTEN, HOLE])
      await sh(`printf mine | dd of=/dev/vdb bs=512 seek=${block * 2048 + 1} conv=fsync 2>/dev/null`);
    await io(guest, data.name, `discard -q ${DISCARDED}M 1M`);
    await io(guest, data.name, `write -q -z -u ${ZEROED}M 1M`);
    await io(guest, data.name, 'flush');
    expect(await digestIn(ZEROED)).toBe(hash('md5', Buffer.alloc(MIB)));
    expect(await digestIn(DISCARDED)).toBe(digestOf(DISCARDED));
  });

  test('is neither snapshotted nor suspended meanwhile', async () => {
    await expect(perform(guest, jobOf(guest, 'snapshot', [root, data], { tag: 'early' }))).rejects.toThrow(
      'The disk data-a is only partly restored',
    );
    const transfer = await host.transferOf(guest.run, orderSave(guest).attempt);
    expect(transfer).toMatchObject({ state: 'failed', reason: expect.stringContaining('only partly restored') });
    host.steer(guest.run, { want: 'running' });
  });

  test('has a read wait while no worker is there, and QEMU answers even when told to pause', async () => {
    await worker.stop();
    await waitsForWorker(guest);
    const reading = digestIn(LOST);
    host.steer(guest.run, { want: 'paused' });
    expect(await waitAtMost(1000, reading)).toBe(false);
    expect(await host.qemuState(guest.run)).toBe('running');
    host.steer(guest.run, { want: 'running' });

    worker = await serve(guest, data, backup);
    expect(await reading).toBe(digestOf(LOST));
  });

  test('leaves a frozen worker for the next', async () => {
    const frozen = new TestBackup(backup.bytes, backup.blocks);
    const asked = new Set<number>();
    frozen.before = (block) => new Promise(() => asked.add(block));
    const frozenWorker = await serve(guest, data, frozen);
    await worker.ended;
    const reading = digestIn(FROZEN);
    await until('a read that hangs', () => asked.has(FROZEN));

    worker = await serve(guest, data, backup);
    await frozenWorker.ended;
    expect(await reading).toBe(digestOf(FROZEN));
  });

  test('reads on under a new agent', async () => {
    await host.restartAgent();
    await worker.ended;
    host.steer(guest.run, { want: 'running' });
    expect(host.statuses.get(guest.run.run)).toMatchObject({ state: 'running', filled: [root.id] });
    worker = await serve(guest, data, backup);
    expect(await digestIn(RESTARTED)).toBe(digestOf(RESTARTED));
    expect(await sh('dmesg | grep -c "I/O error" || true')).toBe('0\n');
  });

  test('after a crash, neither boots nor is copied as if it were whole', async () => {
    process.kill(host.pidOf(guest.run), 'SIGKILL');
    expect(await host.endOf(guest.run)).toEqual(failed(/QEMU/, true));
    await worker.ended;

    const disks = [root, data].map((disk) => ({ ...disk, exists: true, behind: undefined }));
    const run = rerun(guest.run, { disks });
    other.start(run);
    expect(await other.endOf(run)).toEqual(failed(/The disk data-a is only partly restored/, false));
    const job = jobOf(guest, 'snapshot', disks, { tag: 'early' });
    await expect(perform(guest, job)).rejects.toThrow('only partly restored');
  });

  test('is filled on another host while paused, and ends as the backup with its own changes', async () => {
    release();
    guest = { host: other, run: rerun(guest.run) };
    other.start(guest.run, { want: 'paused' });
    worker = await serve(guest, data, backup);
    await other.reaches(guest.run, 'paused');
    await filled(guest, data);
    await worker.ended;
    // The root disk was whole, and has had no worker in this run.
    expect(other.statuses.get(guest.run.run)).toMatchObject({ state: 'paused', filled: [root.id, data.id] });

    const wanted = await backup.read(0, backup.bytes);
    for (const block of [WRITTEN, HOLE]) wanted.write('mine', block * MIB + 512);
    wanted.fill(0, ZEROED * MIB, (ZEROED + 1) * MIB);
    expect(rawOf(fileOf(other, data)).equals(wanted)).toBe(true);
    expect(isMarked(other, data)).toBe(false);
    expect(progressOf(guest)).toBeUndefined();
    await kill(guest);
  });
});

describe('a small disk that is behind', () => {
  const smallBackup = (): TestBackup => new TestBackup(8 * MIB, blocksAt([0, 3, 7]));

  test('has its nodes listed at every moment of the copy, and QEMU lives', async () => {
    const backup = smallBackup();
    const disk = backup.disk('root');
    const guest = runWith(host, [disk]);
    host.start(guest.run);
    await serve(guest, disk, backup);
    await until('its boot', () => qmp(guest, 'query-status').then(Boolean, () => false));
    const listUntilAlone = async (): Promise<void> => {
      while (JSON.stringify(await qmp(guest, 'query-named-block-nodes', { flat: true })).includes('feed'));
    };
    await Promise.all([listUntilAlone(), listUntilAlone(), filled(guest, disk)]);

    expect(await qmp(guest, 'query-status')).toMatchObject({ status: 'running' });
  });

  test('keeps nothing of the backup once filled, and the same run is snapshotted, grown and migrated', async () => {
    const backup = smallBackup();
    const disk = backup.disk('root');
    const guest = runWith(host, [disk]);
    host.start(guest.run);
    await serve(guest, disk, backup);
    await filled(guest, disk);

    expect(JSON.stringify(await qmp(guest, 'query-named-block-nodes'))).not.toMatch(/nbd|feed/);
    expect(await qmp(guest, 'query-jobs')).toEqual([]);
    expect(execFileSync('qemu-img', ['info', '-U', fileOf(host, disk)], { encoding: 'utf8' })).not.toContain('backing');
    await until('the clean-up', () => !readdirSync(host.folderOf(guest.run)).some((name) => name.startsWith('feed')));
    await until('the record', () => host.recordOf(guest.run).filled);
    expect(JSON.stringify(host.recordOf(guest.run))).not.toContain('behind');

    const disks = current(guest).run.spec.disks;
    await snapshot(guest, disks, 'one');
    await perform(guest, jobOf(guest, 'delete-snapshot', disks, { tag: 'one' }));
    await perform(guest, jobOf(guest, 'grow', [{ ...disks[0]!, sizeMiB: 9 }]));
    await until('its new size', () => host.recordOf(guest.run).spec.disks[0]?.sizeMiB === 9);
    await kill(await Move.whole(current(guest), other));
    expect(rawOf(fileOf(other, disk)).equals(await backup.read(0, 9 * MIB))).toBe(true);
  });

  test('is killed though QEMU waits for a read, and its mark follows a rename and goes with a purge', async () => {
    const backup = smallBackup();
    const disk = backup.disk('root');
    const guest = runWith(host, [disk]);
    const isHeld = new Promise<void>((resolve) => {
      backup.before = (block) => (block === 7 ? new Promise(() => resolve()) : undefined);
    });
    host.start(guest.run);
    const worker = await serve(guest, disk, backup);
    await isHeld;
    await worker.stop();
    await kill(guest);

    const renamed = { ...disk, id: randomUUID(), formerly: [disk.id], exists: true, behind: undefined };
    const run = rerun(guest.run, { disks: [renamed] });
    host.start(run);
    expect(await host.endOf(run)).toEqual(failed(/only partly restored/, false));
    expect([isMarked(host, disk), isMarked(host, renamed)]).toEqual([false, true]);
    await host.driver.purge(renamed.id);
    expect(isMarked(host, renamed)).toBe(false);
  });

  test('gets the UEFI variables of its backup only once, and a worker that cannot read gives up', async () => {
    const backup = smallBackup();
    backup.before = () => Promise.reject(new Error('a pack is damaged'));
    const disk = backup.disk('root');
    const variables = readFileSync(UEFI_FILES.blankVariables);
    const startWith = async (mark: string): Promise<string> => {
      const guest = runWith(host, [disk], { firmware: 'uefi', memoryMiB: 96 });
      variables.write(mark, variables.length - mark.length);
      host.start(guest.run);
      const worker = await serve(guest, disk, backup, { 'uefi.vars': gzipSync(variables).toString('base64') });
      await expect(worker.ended).rejects.toThrow('a pack is damaged');
      const stored = readFileSync(fileOf(host, disk, 'vars'));
      process.kill(host.pidOf(guest.run), 'SIGKILL');
      await host.endOf(guest.run);
      return stored.subarray(-mark.length).toString();
    };
    expect([await startWith('first'), await startWith('later')]).toEqual(['first', 'first']);
  });

  test.each([
    ['is larger than the disk', { sizeMiB: 4 }, undefined, /has 8388608 bytes, and the disk only 4194304/],
    ['has damaged variables', {}, 'bm8=', /UEFI variables of its backup are damaged/],
    ['has variables of another size', {}, gzipSync('few').toString('base64'), /UEFI variables have 3 bytes/],
  ])('fails its start if the backup %s', async (_, change, variables, reason) => {
    const backup = smallBackup();
    const disk = backup.disk('root', change);
    const guest = runWith(host, [disk], { firmware: 'uefi' });
    host.start(guest.run);
    const worker = await serve(guest, disk, backup, variables === undefined ? {} : { 'uefi.vars': variables });
    expect(await host.endOf(guest.run)).toEqual(failed(reason, false));
    await worker.ended;
  });

  test('takes no worker with another key, is stopped while it waits, and then has no feed', async () => {
    const disk = smallBackup().disk('root');
    const guest = runWith(host, [disk]);
    host.start(guest.run);
    await waitsForWorker(guest);
    const feed = await host.driver.openFeed(guest.run.run, disk.id, {});
    await feedDisk({ ...feed!, key: newKey() }, smallBackup(), new AbortController().signal);
    host.steer(guest.run, { want: 'shutdown' });
    expect(await host.endOf(guest.run)).toEqual({ state: 'exited' });
    const answers = [guest.run.run, randomUUID()].map((run) => host.driver.openFeed(run, disk.id, {}));
    expect(await Promise.all(answers)).toEqual([null, null]);
  });
});
