// What can befall a store, a worker or a guest in the middle of its work, other than the kills at each step.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ensureTinyImage } from '#apps/launcher/setup';
import { MIB } from '#libs/disk-image';
import { filesIn, flipByte } from '../../libs/disk-backup/stores.testing';
import { IS_ROOT } from '../../libs/jail/jail.testing';
import { type ModelGuest, stampOn } from '../backups/history-guest.testing';
import type { FolderStore } from '../backups/history-store.testing';
import { backUp, endOf, jobAt, tryBackUp } from '../support/backups';
import { eventually } from '../support/eventually';
import { sh, TINY } from '../support/guests';
import { restic, RESTICS } from '../support/restic';
import { sharedBackupCluster, type Step } from './backup-faults.testing';

const cluster = sharedBackupCluster();
const asRoot = IS_ROOT ? test : test.skip;

const DONE = { state: 'done', reason: null };

const awaitLock = ({ url }: FolderStore) =>
  eventually(() => expect(readdirSync(join(url, 'locks')).filter((name) => !name.includes('tmp'))).not.toEqual([]));

/** Gives the file that has taken all the space. */
function fill(folder: string): string {
  const filler = join(folder, 'filler');
  expect(String(spawnSync('dd', ['if=/dev/zero', `of=${filler}`, 'bs=4k']).stderr)).toContain('No space left');
  return filler;
}

/** Its next backup stores all its noise again. */
const stampAll = (guest: ModelGuest) =>
  guest.change(...[0, 1, 2, 3].flatMap((block) => [stampOn('root', block), stampOn('data', block)]));

describe('a worker that is frozen spoils nothing when it wakes after another has taken over', () => {
  test.each<[string, Step, boolean]>([
    ['with its data stored, and after a prune', ['worker', 'before ^rename .*/index/'], true],
    ['about to store its snapshot', ['worker', 'before ^rename .*/snapshots/'], false],
    ['about to store its snapshot, and after a prune', ['worker', 'before ^rename .*/snapshots/'], true],
    ['with its snapshot stored, and after a prune', ['worker', 'after ^rename .*/snapshots/'], true],
  ])('%s', async (_, step, isPruned) => {
    const { guest } = await cluster.newGuest();
    const begun = await cluster.runTo(step, () => cluster.beginBackup(guest));
    const frozen = cluster.worker;
    await cluster.start('worker');
    const backup = await cluster.ended(begun);
    expect(backup).toMatchObject(DONE);
    if (isPruned) expect(await jobAt(cluster.api, `${cluster.store.path}/prune`)).toMatchObject(DONE);
    // It finishes what it was doing before it ends.
    await frozen.stop();
    await cluster.store.expectToHold(backup, guest.contents);
    await cluster.expectRecovery(guest);
  });
});

test('a prune whose worker is killed is finished by the next', async () => {
  const { api, store } = cluster;
  const { guest, first } = await cluster.newGuest();
  const second = await backUp(api, { instance: guest.name, store: store.name });
  await cluster.runTo(['worker', 'after "RecordForgotten"'], () => api.delete(`/v1/backups/${first.id}`));
  const [{ id }] = (await api.get('/v1/jobs?state=running')).items;
  cluster.thaw();
  await awaitLock(store);
  await cluster.killAndRestart('worker');
  expect(await endOf(api, id)).toMatchObject({ kind: 'prune', ...DONE });
  await store.expectToHold(second, guest.contents);
  await cluster.expectRecovery(guest);
});

test('a copy whose worker is killed is finished by the next, and copies nothing twice', async () => {
  const { api } = cluster;
  const [near, far] = await Promise.all([cluster.addStore('near'), cluster.addStore('far')]);
  const { guest, contents } = await cluster.newGuest(near);
  await far.crawl();
  const { id } = await api.post(`${near.path}/copy`, { to: far.name });
  await awaitLock(far);
  await cluster.kill('worker');
  await far.hurry();
  await cluster.runTo(['worker', 'before "RecordCopies"'], () => cluster.start('worker'));
  await cluster.killAndRestart('worker');
  expect(await endOf(api, id)).toMatchObject(DONE);
  const { items } = await api.get('/v1/backups?store=far');
  expect(items).toHaveLength(1);
  await far.expectToHold(items[0], contents);
  for (const store of [near, far]) await cluster.expectRecovery(guest, store).then(() => store.expectSound());
});

describe('a store that is full fails the backup, and deleting another makes room', () => {
  asRoot.each(['its own backups', 'other files, to the last byte'])('when it is full of %s', async (filling) => {
    const { api } = cluster;
    const name = filling.split(' ')[0];
    const folder = join(cluster.dir, `small-${name}`);
    cluster.makeSmall(folder, 48);
    const store = await cluster.addStore(name, join(folder, 'store'));
    const { guest } = await cluster.newGuest(store);
    const good: any[] = [];
    for (;;) {
      if (name === 'other' && good.length === 2) fill(folder);
      await stampAll(guest);
      const backup = await tryBackUp(api, { instance: guest.name, store: name });
      if (backup.state === 'done') {
        expect(good.push({ ...backup, contents: guest.contents })).toBeLessThan(6);
        continue;
      }
      expect(backup).toMatchObject({ state: 'failed', reason: expect.stringContaining('it is full') });
      break;
    }
    const kept = good.pop();
    // It can still be read, though that takes a lock.
    expect(await jobAt(api, `/v1/backups/${kept.id}/verify`)).toMatchObject(DONE);
    await api.delete(`/v1/backups/${good.pop().id}`);
    await cluster.settle();
    expect((await api.get('/v1/jobs?limit=1000')).items.at(-1)).toMatchObject({ kind: 'prune', ...DONE });
    await cluster.expectRecovery(guest, store);
    await store.expectToHold(kept, kept.contents);
    await store.expectSound();
  });
});

describe('scratch space that runs out fails the backup, and none of the writes of a guest that goes on running', () => {
  asRoot.each([
    ['the guest overwrites more than fits', /scratch space/],
    ['something else fills it', /too little space/],
  ])('when %s', async (how, cause) => {
    const { api, store } = cluster;
    const { guest } = await cluster.newGuest();
    const folder = join(cluster.host.dir, 'exports');
    const uncover = cluster.makeSmall(folder, 52);
    const { id, job } = await cluster.beginSlowly(guest);
    const filler = how.includes('else') ? fill(folder) : undefined;
    // Each attempt has a new instant, and new scratch files.
    for (let byte = 1; (await api.get(`/v1/jobs/${job}`)).endedAt === null; byte = (byte % 255) + 1) {
      await guest.change({ disk: 'data', offset: 0, length: 6 * MIB, how: byte });
      expect(await guest.qmp('query-status')).toMatchObject({ running: true });
    }
    expect(await api.get(`/v1/backups/${id}`)).toMatchObject({ state: 'failed', reason: expect.stringMatching(cause) });
    const stats = (await guest.qmp('query-blockstats')).map(({ stats }: any) => stats.failed_wr_operations);
    expect(new Set(stats)).toEqual(new Set([0]));
    expect(await api.history(guest.name)).not.toContain('paused');
    if (filler) rmSync(filler);
    await cluster.expectHostClear();
    uncover();
    await store.hurry();
    await cluster.expectRecovery(guest);
  });
});

describe('during a backup', () => {
  test("stock restic cannot prune, and drover's prune waits", async () => {
    const { api, store } = cluster;
    const { guest, first } = await cluster.newGuest();
    await stampAll(guest);
    const begun = await cluster.beginSlowly(guest);
    for (const program of RESTICS)
      await expect(restic(program, store.access, 'prune')).rejects.toThrow('already locked');
    // The backup under way builds on this one.
    await api.delete(`/v1/backups/${first.id}`);
    await api.shows('/v1/jobs?state=queued', { items: [{ kind: 'prune', reasonCode: 'waiting-for-store' }] });
    await store.hurry();
    const backup = await cluster.ended(begun);
    await cluster.settle();
    await store.expectToHold(backup, guest.contents);
    await cluster.expectRecovery(guest);
  });

  test('a prune that is forced past the lock fails it', async () => {
    const { store } = cluster;
    const { guest } = await cluster.newGuest();
    const begun = await cluster.runTo(['worker', 'before ^rename .*/index/'], () => cluster.beginBackup(guest));
    await store.restic('unlock', '--remove-all');
    await store.restic('prune');
    cluster.thaw();
    expect(await cluster.ended(begun)).toMatchObject({ state: 'failed', reason: expect.stringContaining('lock') });
    // A backup that comes before any prune must not count on the data that went.
    await store.expectToHold(await backUp(cluster.api, { instance: guest.name, store: store.name }), guest.contents);
    await cluster.expectRecovery(guest);
    await store.expectSound();
  });

  test('a cancel that finds the worker in its handshake with QEMU does not hang the guest', async () => {
    const { guest } = await cluster.newGuest();
    const { job } = await cluster.runTo(['worker', 'after ^IHAVEOPT'], () => cluster.beginBackup(guest));
    await cluster.api.post(`/v1/jobs/${job}/cancel`, {});
    await eventually(async () => expect(await guest.isExporting()).toBe(false), 20_000);
    await guest.change(stampOn('data', 0));
    expect(await endOf(cluster.api, job)).toMatchObject({ state: 'cancelled' });
    cluster.thaw();
    await cluster.expectRecovery(guest);
  });

  test.each(['stopped', 'killed'])('the guest is %s', async (how) => {
    const { api, store } = cluster;
    const { guest } = await cluster.newGuest();
    const begun = await cluster.beginSlowly(guest);
    await guest.flush();
    if (how === 'killed') process.kill(cluster.host.guests[0], 'SIGKILL');
    else await api.post(`${guest.path}/stop`, { force: true });
    await api.reaches(guest.name, 'stopped');
    expect(await cluster.ended(begun)).toMatchObject({ state: 'failed', reason: expect.stringContaining('stopped') });
    await store.hurry();
    await guest.act('start', 'running');
    await cluster.expectRecovery(guest);
  });

  test('the guest is destroyed, and its earlier backup stays', async () => {
    const { api, store } = cluster;
    const { guest, first, contents } = await cluster.newGuest();
    const { job } = await cluster.beginSlowly(guest);
    await api.reaches((await api.delete(`${guest.path}?purge=true`)).id, 'destroyed');
    expect(await endOf(api, job)).toMatchObject({ state: expect.stringMatching(/cancelled|failed/) });
    await store.hurry();
    await cluster.expectHostClear();
    await cluster.expectStoreClear(guest);
    await store.expectToHold(first, contents);
  });
});

test('a restore that meets a damaged pack names the backup and changes no disk, and the next backup is whole', async () => {
  const { api } = cluster;
  const store = await cluster.addStore('rotten');
  const { guest, first } = await cluster.newGuest(store);
  const [pack] = filesIn(store.access, 'data').filter((file) => statSync(file).size > MIB);
  flipByte(pack, MIB / 2);
  await guest.act('stop', 'stopped', { force: true });
  const { jobId } = await api.post(`/v1/backups/${first.id}/restore`, { inPlace: true });
  expect(await endOf(api, jobId)).toMatchObject({ state: 'failed', reason: expect.stringContaining(first.id) });
  await cluster.settle();
  expect(existsSync(pack)).toBe(false);
  expect(await api.get(`/v1/backups/${first.id}`)).toMatchObject({ state: 'damaged' });
  await guest.act('start', 'running');
  await store.expectToHold(await backUp(api, { instance: guest.name, store: store.name }), guest.contents);
  await api.delete(`/v1/backups/${first.id}`);
  await cluster.expectRecovery(guest, store);
  await store.expectSound();
});

test('a guest is thawed, whichever part is killed while it is frozen, and even if its agent stays dead', async () => {
  const { api, host, store } = cluster;
  await api.ok('PUT', '/v1/images/tiny', readFileSync(await ensureTinyImage(() => undefined)));
  await api.running('web', TINY);
  // Each line on its console follows a write to its root file system.
  const loop = 'while :; do date >/beat; sync; echo beat >/dev/console; sleep 0.2; done';
  await sh(cluster, 'web', `setsid sh -c '${loop}' </dev/null >/dev/null 2>&1 &`);
  const [log] = readdirSync(join(host.dir, 'disks')).filter((name) => name.endsWith('.console'));
  const beats = () => readFileSync(join(host.dir, 'disks', log), 'utf8').split('beat').length;
  const writesOn = async () => {
    const before = beats();
    await eventually(() => expect(beats()).toBeGreaterThan(before + 2));
  };
  await writesOn();
  for (const [part, step] of [
    ['agent', 'after "guest-fsfreeze-freeze"'],
    ['agent', 'before "guest-fsfreeze-thaw"'],
    ['worker', 'before "guest-fsfreeze-thaw"'],
    ['manager', 'before "guest-fsfreeze-thaw"'],
  ] as const) {
    const begin = () => api.post('/v1/backups', { instance: 'web', store: store.name });
    const begun = await cluster.runTo(['agent', step], begin);
    await cluster.kill(part);
    cluster.thaw();
    await writesOn();
    await cluster.start(part);
    expect(await cluster.ended(begun)).toMatchObject({ ...DONE, consistency: 'quiesced' });
    await writesOn();
    await cluster.expectHostClear();
  }
  await cluster.expectStoreClear({ name: 'web' });
});
