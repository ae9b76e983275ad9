// All that can happen in a history. Each step first brings the guest into a state that allows it.
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MIB } from '#libs/disk-image';
import { endOf, restore, tryBackUp } from '../support/backups';
import { guestPids } from '../support/processes';
import { type Contents, DISKS, ModelGuest, padded, stampOn } from './history-guest.testing';
import type { Kept, World } from './history-world.testing';

type Step = (world: World) => Promise<void>;

const anyStore = ({ random, setting }: World) => random.pick(setting.stores);
const anyByte = ({ random }: World) => random.between(1, 255);

const volumesOf = async ({ api, guest }: World): Promise<any[]> =>
  (await api.get(`/v1/volumes?instance=${guest.name}`)).items;

const isInCeph = async ({ api }: World, pool: string): Promise<boolean> =>
  (await api.get(`/v1/pools/${pool}`)).kind === 'rbd';

export async function write(world: World): Promise<void> {
  await world.run();
  const hows = [anyByte(world), anyByte(world), 'zero', 'unmap', 'discard'] as const;
  await world.change(...Array.from({ length: world.random.between(1, 2) }, () => world.anyChange(hows)));
}

async function grow(world: World): Promise<void> {
  const { api, guest, random } = world;
  await world.wake();
  const disk = random.pick(DISKS);
  const [before, more] = [guest.contents[disk].length, random.between(1, 2) * MIB];
  await api.patch(`/v1/volumes/${guest.name}.${disk}`, { sizeMiB: (before + more) / MIB });
  await world.settle();
  guest.contents = { ...guest.contents, [disk]: padded(guest.contents[disk], before + more) };
  world.touch(disk, before, more);
}

async function kill(world: World): Promise<void> {
  await world.run();
  await world.guest.flush();
  const [pid, ...others] = guestPids(join(world.setting.dir, 'hosts'));
  expect(others).toEqual([]);
  process.kill(pid, 'SIGKILL');
  world.state = (await world.api.reaches(world.guest.name, 'stopped')).state;
  world.allowFull();
}

/** It copies the disks that are not in a shared pool. */
async function migrate(world: World): Promise<void> {
  const { api, guest } = world;
  await world.run();
  const { host } = await guest.view();
  await api.post(`${guest.path}/migrate`, {});
  await api.shows(guest.path, { state: 'running', host: expect.not.stringMatching(`^${host}$`), migration: null });
}

async function moveStopped(world: World): Promise<void> {
  const { api, guest } = world;
  const from = (await volumesOf(world)).find(({ host }) => host !== null)?.host;
  await world.stop();
  if (!from) return;
  const { name: host } = (await api.get('/v1/hosts')).items.find(({ name }: any) => name !== from);
  await world.finish((await api.post(`${guest.path}/migrate`, { host })).jobId);
}

async function changePool(world: World): Promise<void> {
  const { api, random, setting } = world;
  await world.wake();
  const { id, shortName, pool: from } = random.pick(await volumesOf(world));
  const pool = random.pick(setting.pools.filter((each) => each !== from));
  if ((await isInCeph(world, from)) !== (await isInCeph(world, pool)))
    while (world.snapshots.size > 0) await deleteSnapshot(world);
  world.tell(`  ${shortName} to ${pool}`);
  await world.finish((await api.post(`/v1/volumes/${id}/move`, { pool })).job);
  world.allowFull([shortName]);
}

async function takeSnapshot(world: World): Promise<void> {
  await world.wake();
  const name = world.newName();
  await world.api.post(`${world.guest.path}/snapshots`, { name });
  world.snapshots.set(name, world.guest.contents);
}

/** If it has to take one, a backup comes between that and what is done with it. */
async function anySnapshot(world: World): Promise<[string, Contents]> {
  if (world.snapshots.size === 0) {
    await takeSnapshot(world);
    await write(world);
    await world.backUp(anyStore(world));
  }
  return world.random.pick([...world.snapshots]);
}

async function deleteSnapshot(world: World): Promise<void> {
  const [name] = await anySnapshot(world);
  await world.wake();
  await world.api.delete(`${world.guest.path}/snapshots/${name}`);
  world.snapshots.delete(name);
}

/** Disks keep their present sizes. */
async function revert(world: World): Promise<void> {
  const { api, guest, random } = world;
  const [name, { root, data }] = await anySnapshot(world);
  await world.stop();
  await api.post(`${guest.path}/snapshots/${name}/revert?purge=${random.chance(0.5)}`, {});
  guest.contents = { root: padded(root, guest.contents.root.length), data: padded(data, guest.contents.data.length) };
  world.allowFull();
}

async function clone(world: World): Promise<void> {
  const { api, guest } = world;
  await world.wake();
  const twin = new ModelGuest(api, world.newName(), guest.contents);
  await api.post(`${guest.path}/clone`, { name: twin.name });
  if (world.random.chance(0.5)) return world.turnTo(twin, 'stopped');
  await api.reaches((await api.delete(`${twin.path}?purge=true`)).id, 'destroyed');
  await world.settle();
}

async function anyWholeBackup(world: World, isOwn: boolean): Promise<Kept & { contents: Contents }> {
  const isFit = (kept: Kept): kept is Kept & { contents: Contents } =>
    DISKS.every((disk) => kept.contents[disk]) && (!isOwn || kept.guest === world.guest);
  if (!world.backups.some(isFit)) await world.backUp(anyStore(world));
  return world.random.pick(world.backups.filter(isFit));
}

/** Ceph takes no instant restore, so there it is a plain one. */
const restoreInPlace =
  (isInstant: boolean): Step =>
  async (world) => {
    const { id, contents } = await anyWholeBackup(world, true);
    const inCeph = await Promise.all((await volumesOf(world)).map(({ pool }) => isInCeph(world, pool)));
    const instant = isInstant && !inCeph.includes(true);
    await world.stop();
    await restore(world.api, id, { inPlace: true, instant, purge: world.random.chance(0.5) });
    world.guest.contents = contents;
    world.snapshots.clear();
    world.allowFull();
    if (instant) world.state = (await world.api.reaches(world.guest.name, 'running')).state;
  };

/** An instant one is written to while it is still being filled. */
async function restoreAsNew(world: World): Promise<void> {
  const { api, random, setting } = world;
  const { id, contents, store } = await anyWholeBackup(world, false);
  const [name, pool] = [world.newName(), random.pick(setting.pools)];
  const instant = random.chance(0.6) && !(await isInCeph(world, pool));
  world.tell(`  ${id} to ${pool}${instant ? ', instantly' : ''}`);
  if (instant) await api.patch(store.path, { maxMiBPerSecond: 4 });
  const { jobId } = await api.post(`/v1/backups/${id}/restore`, { name, pool, instant });
  await world.turnTo(new ModelGuest(api, name, contents), instant ? 'running' : 'stopped');
  if (instant) {
    await api.reaches(name, 'running');
    await world.change(world.anyChange([anyByte(world), 'zero']), world.anyChange([anyByte(world), 'unmap']));
    await store.hurry();
  }
  await world.finish(jobId);
}

/** A discard may be ignored during a backup, so what it leaves is written over. */
async function writeDuringBackup(world: World): Promise<void> {
  const store = anyStore(world);
  const backup = await world.beginSlowly(store);
  const judge = world.expectBackup(store);
  const discard = world.anyChange(['discard']);
  await world.change(stampOn('data', 0), world.anyChange(['zero', 'unmap']), discard, {
    ...discard,
    how: anyByte(world),
  });
  if ((await world.api.get(`/v1/backups/${backup.id}`)).state === 'running') world.tally.overwritten++;
  await store.hurry();
  await judge(backup);
}

async function cancelBackup(world: World): Promise<void> {
  const store = anyStore(world);
  const { job } = await world.beginSlowly(store);
  await world.change(world.anyChange([anyByte(world)]));
  await world.api.post(`/v1/jobs/${job}/cancel`, {});
  expect(await endOf(world.api, job)).toMatchObject({ state: 'cancelled' });
  await store.hurry();
}

/** It fails at its very last write, with a checkpoint taken and all its data stored. */
async function failBackup(world: World): Promise<void> {
  const store = anyStore(world);
  const folder = join(store.url, 'snapshots');
  renameSync(folder, `${folder}.away`);
  writeFileSync(folder, '');
  const backup = await tryBackUp(world.api, { instance: world.guest.name, store: store.name }).finally(() => {
    rmSync(folder);
    renameSync(`${folder}.away`, folder);
  });
  expect(backup).toMatchObject({ state: 'failed', reason: expect.stringContaining('not a folder') });
}

async function deleteBackup(world: World): Promise<void> {
  const { api, random } = world;
  if (world.backups.length === 0) await world.backUp(anyStore(world));
  const gone = random.chance(0.5) ? world.backups.at(-1)! : random.pick(world.backups);
  await api.delete(`/v1/backups/${gone.id}`);
  await world.settle();
  expect(await gone.store.restic('list', '--no-lock', 'snapshots')).not.toContain(gone.snapshot);
  const isNewestOf = (disk: keyof Contents) =>
    world.backups.findLast(({ store, contents }) => store === gone.store && contents[disk]) === gone;
  world.allowFull(DISKS.filter(isNewestOf), [gone.store]);
  world.backups = world.backups.filter((each) => each !== gone);
}

export const STEPS: Readonly<Record<string, Step>> = {
  grow,
  stop: (world) => world.run().then(() => world.stop()),
  kill,
  pause: (world) => world.run().then(() => world.act('pause', 'paused')),
  suspend: (world) => world.run().then(() => world.act('suspend', 'suspended')),
  migrate,
  'move while stopped': moveStopped,
  'move a disk to another pool': changePool,
  'take a snapshot': takeSnapshot,
  'delete a snapshot': deleteSnapshot,
  revert,
  clone,
  'restore in place': restoreInPlace(false),
  'restore in place, instantly': restoreInPlace(true),
  'restore as new': restoreAsNew,
  'write during a backup': writeDuringBackup,
  'cancel a backup': cancelBackup,
  'fail a backup': failBackup,
  'delete a backup': deleteBackup,
  'back up one volume': (world) => world.backUp(anyStore(world), world.random.pick(DISKS)),
};
