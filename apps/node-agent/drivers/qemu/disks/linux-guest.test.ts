// What Linux makes of changes to its disks. Each test starts where the last one ended.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ensureTinyImage } from '#apps/launcher/setup';
import { GuestAgent } from '../../../guest-channel';
import { Series, TestJob } from '../backups/backups.testing';
import { imageAt, TestHosts, until } from '../hosts.testing';
import type { Placed } from '../migration/moves.testing';
import { Monitor } from '../monitor';
import {
  after,
  attachJob,
  bootWith,
  current,
  detachJob,
  jobOf,
  kill,
  moveJob,
  newDisk,
  perform,
  steerTo,
} from './disks.testing';

const hosts = new TestHosts();
const [a, b] = [newDisk('data-a'), newDisk('data-b')];
const B = '/dev/disk/by-id/virtio-data-b';
let guest: Placed;

const sh = (script: string): Promise<string> => guest.host.sh(guest.run, script);
const prints = (script: string, text: string) => until(text, async () => (await sh(`${script}; true`)) === `${text}\n`);

beforeAll(async () => {
  const image = imageAt(await ensureTinyImage(() => undefined));
  guest = await bootWith(await hosts.add(), [newDisk('root', { image, sizeMiB: null }), a], { memoryMiB: 96 });
});
afterAll(() => hosts.remove());

test('the first extra disk is vdb, and one that is attached is found by its name, and grows', async () => {
  expect(await sh('readlink /dev/disk/by-id/virtio-data-a')).toBe('../../vdb\n');
  await perform(guest, attachJob(guest, b));
  await prints(`blockdev --getsize64 ${B}`, String(8 << 20));
  await sh(`echo first | dd of=${B} conv=fsync`);
  await perform(guest, jobOf(guest, 'grow', [{ ...b, sizeMiB: 16 }]));
  await prints(`blockdev --getsize64 ${B}`, String(16 << 20));
});

test('a disk that is detached loses its name, and comes back with its data', async () => {
  await perform(guest, detachJob(guest, a));
  await perform(guest, detachJob(guest, b));
  await prints('ls /dev/disk/by-id', 'virtio-root');
  await perform(guest, attachJob(guest, b));
  await prints(`head -n 1 ${B}`, 'first');
});

test('a guest that writes all through the moves of its disks loses nothing', async () => {
  const block = (n: string) => `printf '%511d\\n' ${n}`;
  const writer = `n=0; until [ -e /run/stop ]; do ${block('$n')} | dd of=${B} bs=512 seek=$n oflag=direct || exit; n=$((n+1)); done`;
  await sh(`(${writer}; echo $n >/root/count) >/dev/null 2>&1 </dev/null &`);
  await prints(`head -c 1024 ${B} | tail -c 2`, '1');
  for (const name of ['data-b', 'root']) await perform(guest, moveJob(guest, name, 'shared'));
  await perform(guest, moveJob(guest, 'data-b', 'local'));
  await sh('touch /run/stop; until [ -s /root/count ]; do sleep 0.1; done; sync; echo 3 >/proc/sys/vm/drop_caches');
  const count = Number(await sh('cat /root/count'));
  const written = await sh(`dd if=${B} bs=512 count=${count} iflag=direct | tr -d ' \\0'`);
  expect(written).toBe(Array.from({ length: count }, (_, n) => `${n}\n`).join(''));
});

describe('a backup', () => {
  const disks = () => current(guest).run.spec.disks;
  const isMarked = (): boolean => existsSync(join(guest.host.folderOf(guest.run), 'frozen'));

  const numberAt = (bytes: Buffer, at: number): number => parseInt(bytes.toString('latin1', at, at + 512)) || 0;

  /** The agent gets no further than the instant. */
  const dieDuring = (target: Placed): Promise<void> =>
    new Promise((resolve) => {
      after('blockdev-reopen', () => new Promise(() => resolve()));
      new TestJob(target.host, current(target).run.spec.disks).open().catch(() => undefined);
    });

  /** No agent may be running. Unlike a poll or an `exec`, this thaws nothing. */
  async function freezeStatus(): Promise<unknown> {
    const agent = new GuestAgent(guest.host.folderOf(guest.run));
    return agent['call']('guest-fsfreeze-status', 60_000).finally(() => agent.close('It has answered.'));
  }

  test('has what the guest had only cached, and leaves it thawed', async () => {
    await sh('echo not-yet-$((6*7))-on-disk >/root/note');
    const job = new TestJob(guest.host, disks().slice(0, 1));
    const opened = await job.open();
    expect([opened.answer.instant?.whyNotQuiesced, isMarked()]).toEqual([null, false]);
    await sh('echo only-$((6*7))-later >/root/note; sync');
    const bytes = await opened.bytes();
    expect([bytes.includes('not-yet-42-on-disk'), bytes.includes('only-42-later')]).toEqual([true, false]);
    await job.finish();
  });

  test('is of one instant across disks that are written all the while, and names every block that changed', async () => {
    const [c, d] = [newDisk('data-c'), newDisk('data-d', { storage: 'shared' })];
    for (const disk of [c, d]) await perform(guest, attachJob(guest, disk));
    await prints('ls /dev/disk/by-id | grep -c "data-[cd]"', '2');
    // Turn n writes its number to block n % 8, on one disk and then on the other.
    const put = `printf '%511d\\n' $n | dd of=/dev/disk/by-id/virtio-data-$x bs=512 seek=$((n % 8 * 2048)) oflag=direct`;
    const writer = `n=1; until [ -e /run/enough ]; do for x in c d; do ${put} || exit; done; n=$((n+1)); done`;
    await sh(`(${writer}; touch /run/ended) >/dev/null 2>&1 </dev/null &`);
    const series = new Series();
    const turnOn = (name: string): number =>
      Math.max(...[0, 1, 2, 3, 4, 5, 6, 7].map((block) => numberAt(series.contents.get(name)!, block << 20)));
    for (let round = 0; round < 3 || turnOn('data-d') === 0; round++) {
      await series.backUp(guest.host, [c, d]);
      expect([0, 1]).toContain(turnOn('data-c') - turnOn('data-d'));
    }
    await sh('touch /run/enough');
    await prints('ls /run/ended', '/run/ended');
  });

  test('whose agent dies for good leaves no guest frozen or stopped', async () => {
    const { host } = guest;
    const stopped = await bootWith(host, [newDisk('root')], { firmware: 'uefi', memoryMiB: 64 });
    for (const target of [stopped, guest]) await dieDuring(target);
    expect(await host.qemuState(stopped.run)).toBe('paused');
    await host.stopAgent();
    expect(await freezeStatus()).toBe('frozen');
    await until('the thaw', () => !isMarked());
    expect(await freezeStatus()).toBe('thawed');
    await until('the other guest to go on', () => {
      const monitor = new Monitor(host.folderOf(stopped.run), () => undefined);
      const isRunning = monitor.state().then((state) => state === 'running');
      return isRunning.finally(() => monitor.close());
    });
    await host.startAgent();
    await kill(stopped);
  });

  test('whose agent dies is thawed by the next, unasked', async () => {
    await steerTo(guest, 'running');
    await until('the last export to go', () => !guest.host.recordOf(guest.run).exporting);
    await dieDuring(guest);
    expect(isMarked()).toBe(true);
    await guest.host.restartAgent();
    await until('the thaw', () => !isMarked());
    await guest.host.stopAgent();
    expect(await freezeStatus()).toBe('thawed');
  });
});
