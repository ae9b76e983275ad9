import { identityOf } from '../../values/identity';
import { StorageWorld } from '../disks/storage.testing';
import { isDownUnasked } from '../runs/without-run';
import { usedBy } from '../tenancy/quota';

const HOUR_MS = 3_600_000;

let world: StorageWorld;

function destroy(name: string, options: object = {}) {
  const instance = world.instance(name);
  world.act('Destroy', name, options);
  world.report(name, 'exited');
  return instance;
}

const sweep = () => world.trash.flatMap(({ id }) => world.must({ type: 'SweepTrash', entry: id }));

beforeEach(() => {
  world = new StorageWorld();
  world.launch('web', { disks: [{ name: 'logs', sizeMiB: 5 }], userData: 'secret' });
});

test('a destroyed instance gives up its name and quota, and comes back stopped with its identity, under new disk ids', () => {
  world.ask('TakeSnapshot', { instance: 'web', snapshot: 's' });
  world.finish();
  const [{ disk }] = world.disks('web');
  const old = destroy('web');
  expect([world.trash, world.purges, usedBy(world.cluster, 'default').diskMiB]).toMatchObject([
    [{ id: old.id }],
    [],
    1,
  ]);
  world.create('web');
  expect(world.ask('RestoreFromTrash', { entry: 'web' })).toMatchObject({ code: 'name-taken' });
  world.ask('RestoreFromTrash', { entry: old.id, name: 'back' });

  const back = world.instance('back');
  expect(back).toMatchObject({
    state: 'stopped',
    secrets: old.secrets,
    snapshots: [{ name: 's' }],
    spec: { nics: old.spec.nics },
  });
  expect([identityOf(back), world.trash]).toEqual([identityOf(old), []]);
  expect(world.disks('back')).toMatchObject([
    { name: 'back.root', disk: `${back.id}-root`, formerly: [disk] },
    { name: 'back.logs' },
  ]);
  world.act('Start', 'back');
  world.place('back');
  world.report('back', 'running');
  expect([world.disks('back')[0].formerly, world.purges]).toEqual([[], []]);
});

test.each<[string, () => unknown]>([
  ['asked to', () => destroy('web', { purge: true })],
  ['it is off', () => (world.must({ type: 'Configure', settings: { trashHours: 0 } }), destroy('web'))],
])('a destroy skips the trash when %s', (_when, act) => {
  const disks = world.disks('web').map(({ disk }) => disk);
  act();
  expect([world.trash, world.purges]).toEqual([[], disks]);
});

test('a volume with keep is only detached, and loses the snapshots that were not its own', () => {
  world.ask('ChangeVolume', { volume: 'web.logs', changes: { keep: true } });
  world.ask('TakeSnapshot', { instance: 'web', snapshot: 's' });
  world.finish();
  destroy('web', { purge: true });
  const { id, instance, disk } = world.volume('web.logs');
  expect([instance, world.purges.includes(disk)]).toEqual([null, false]);
  world.must({ type: 'DeleteStaleSnapshot', volume: id });
  world.finish();
  expect(world.volume('web.logs').snapshots).toEqual([]);
});

test('what a revert overwrites comes back as a clone, and protected forbids a revert', () => {
  world.ask('TakeSnapshot', { instance: 'web', snapshot: 's' });
  world.finish();
  world.halt('web');
  const revert = () => world.ask('RevertSnapshot', { instance: 'web', snapshot: 's' });
  world.act('Change', 'web', { changes: { protected: true } });
  expect(revert()).toMatchObject({ detail: 'web is protected; turn that off to revert it' });
  world.act('Change', 'web', { changes: { protected: false } });
  revert();
  world.finish();
  expect([world.trash, world.purges]).toMatchObject([[{ kind: 'revert', name: 'web' }], []]);
  world.ask('RestoreFromTrash', { entry: 'web', name: 'before' });
  expect(world.instance('before')).toMatchObject({ reasonCode: 'new-identity', secrets: {}, identity: null });
  expect(isDownUnasked(world.instance('before'))).toBe(false);
  expect(world.log.find(({ type }) => type === 'volume.reverted')).toMatchObject({ data: { name: 'web.root' } });
});

test('a disk that is removed from its instance comes back as a volume', () => {
  world.halt('web');
  world.act('Change', 'web', { changes: { removeDisks: ['logs'] } });
  expect([world.trash, world.purges]).toMatchObject([[{ kind: 'volume', name: 'web.logs' }], []]);
  world.ask('RestoreFromTrash', { entry: 'web.logs' });
  expect(world.volume('web.logs')).toMatchObject({ keep: true, instance: null, made: true });
});

test('an entry expires in its time, unless the log has been restored since', () => {
  world.launch('db');
  destroy('db');
  world.now += 72 * HOUR_MS - 1;
  destroy('web');
  expect(sweep()).toEqual([]);
  world.now += 1;
  expect(sweep()).toEqual(['trash.purged', 'host.purging']);

  world.must({ type: 'BeginGeneration', seen: { generation: 1, position: 9999 } });
  world.must({ type: 'EndRecovery', waive: true });
  world.now += 1000 * HOUR_MS;
  expect([sweep(), world.trash]).toMatchObject([[], [{ name: 'web' }]]);
});

test('a pool that is running out loses the oldest entry of the project that has most in it, one at a time', () => {
  destroy('web');
  world.must({ type: 'CreateProject', request: { name: 'shop' } });
  world.must({ type: 'ChangeImage', project: 'default', image: 'tiny', shared: true });
  for (const name of ['a', 'b']) {
    world.create(name, { diskMiB: 20 }, 'shop');
    const [{ id }] = world.cluster.instances.named(name, 'shop');
    world.must({ type: 'PlaceInstance', instance: id, host: 'h1' });
    world.must({ type: 'DestroyInstance', project: 'shop', instance: id });
    world.beat('h1', [{ run: world.cluster.instances.get(id)!.run!.id, state: 'exited' }]);
  }
  world.reportSpace('h1', { local: 50, shared: 1000 });
  expect(sweep()).toEqual([]);
  world.reportSpace('h1', { local: 10, shared: 1000 });
  sweep();
  expect(world.trash.map(({ name }) => name)).toEqual(['web', 'b']);
  expect(world.log.findLast(({ type }) => type === 'trash.purged')?.data).toMatchObject({
    cause: 'pool-full',
    pool: 'local',
  });
});
