import { awaitsHost } from '../../entities/instance/instance';
import { identityOf } from '../../values/identity';
import { drainProgressOf } from '../drain/drain';
import { demandOf } from '../placement/demand';
import { usedBy } from '../tenancy/quota';
import { snapshotDueAt } from './schedule';
import { StorageWorld } from './storage.testing';

let world: StorageWorld;
const makeData = (request: object = {}) =>
  world.ask('CreateVolumes', { request: { name: 'data', sizeMiB: 100, ...request } });
const attach = (instance = 'web') => world.ask('AttachVolume', { volume: 'data', instance });
const limit = (diskMiB: number) => world.must({ type: 'ChangeProject', project: 'default', quota: { diskMiB } });
const drainOf = (host: string) => drainProgressOf(world.cluster, world.host(host), world.host(host).drain!);

beforeEach(() => {
  world = new StorageWorld();
  world.launch('web', { diskMiB: 50 });
});

test("an instance's disks are volumes, which follow its name", () => {
  world.create('db', { disks: [{ name: 'seed', image: 'tiny' }] });
  world.ask('RenameInstance', { instance: 'db', name: 'store' });
  expect(world.disks('store')).toMatchObject([
    { name: 'store.root' },
    { name: 'store.seed', sizeMiB: 10, digest: 'sha256:1' },
  ]);
  expect([world.instance('db'), world.volume('db.root')]).toEqual([undefined, undefined]);
  expect(world.ask('RenameInstance', { instance: 'store', name: 'WEB' })).toMatchObject({ code: 'name-taken' });
});

test('a running guest has a volume only once its host says so, and nobody else can take it meanwhile', () => {
  world.launch('db');
  makeData();
  attach();
  expect([world.volume('data').instance, attach('db')]).toMatchObject([null, { code: 'conflict' }]);
  world.finish();
  expect(world.instance('web')).toMatchObject({
    spec: { disks: [{ name: 'data' }] },
    hardware: { devices: { 'disk:data': '00:0c.0' } },
  });
  expect(attach('db')).toMatchObject({ code: 'in-use' });

  world.ask('DetachVolume', { volume: 'data' });
  world.finish({ error: 'the guest did not let go' });
  expect(attach('db')).toMatchObject({ code: 'in-use' });
  world.ask('DetachVolume', { volume: 'data' });
  world.finish();
  expect([world.instance('web').spec.disks, world.volume('data').host]).toEqual([[], 'h1']);
});

test('a local volume does not go to a guest on another host, nor to one with ha', () => {
  makeData();
  attach();
  world.finish();
  world.halt('web');
  world.ask('DetachVolume', { volume: 'data' });
  world.launch('far', {}, 'h2');
  world.launch('safe', { ha: true });
  expect(attach('far')).toMatchObject({ detail: expect.stringContaining('drover volume move data --host h2') });
  expect(attach('safe')).toMatchObject({ detail: expect.stringContaining('has ha') });
});

test('a pool that the host lacks, or cannot use, is named as the obstacle', () => {
  world.must({ type: 'CreatePool', request: { name: 'nvme', kind: 'dir', options: { path: '/srv/nvme' } } });
  makeData({ pool: 'nvme' });
  expect(attach()).toMatchObject({ detail: 'h1 lacks the pool nvme' });

  const profile = world.host('h1').profile!;
  const pools = [...profile.pools!, { name: 'nvme', totalMiB: 0, freeMiB: 0, fault: 'its folder is missing' }];
  world.must({ type: 'ReportHost', host: 'h1', profile: { ...profile, pools }, runs: [], purged: [] });
  expect(attach()).toMatchObject({ detail: 'h1 cannot use the pool nvme: its folder is missing' });
});

test('a live disk grows in the request only when its host has grown it', () => {
  world.act('Change', 'web', { changes: { diskMiB: 80 } });
  expect(world.instance('web').spec.diskMiB).toBe(50);
  world.finish();
  expect([world.instance('web').spec.diskMiB, world.volume('web.root').sizeMiB]).toEqual([80, 80]);
  expect(world.act('Change', 'web', { changes: { diskMiB: 1001 } })).toMatchObject({ field: 'diskMiB' });
});

test('an attached volume that cannot grow so far is refused for its own field', () => {
  makeData();
  attach();
  world.finish();
  for (const volume of ['data', 'web.root'])
    expect(world.ask('ChangeVolume', { volume, changes: { sizeMiB: 5000 } })).toMatchObject({ field: 'sizeMiB' });
});

describe('a move', () => {
  const move = () => world.ask('MoveVolume', { volume: 'web.root', pool: 'shared' });

  test('deletes the old copy when it has succeeded', () => {
    const { disk } = world.volume('web.root');
    move();
    expect([world.purges, world.cluster.volumes.reservedMiB('shared', null)]).toEqual([[], 50]);
    world.finish();
    expect([world.purges, world.instance('web').spec.storage]).toEqual([[disk], 'shared']);
    expect(world.cluster.volumes.reservedMiB('local', 'h1')).toBe(0);
  });

  test('deletes the new copy when it has failed, and gives back its room', () => {
    move();
    const { disk } = world.volume('web.root').movingTo!;
    world.finish({ error: 'no space' });
    expect([world.purges, world.volume('web.root').pool]).toEqual([[disk], 'local']);
    expect(world.cluster.volumes.reservedMiB('shared', null)).toBe(0);
  });

  test("of a running guest outlasts its host's fence, since only the storage knows which copy is the true one", () => {
    move();
    world.silence('h1');
    world.must({ type: 'FenceHost', host: 'h1' });
    world.act('Start', 'web');
    expect([world.job.state, world.purges, awaitsHost(world.instance('web'))]).toEqual(['running', [], false]);
    world.finish();
    expect([world.volume('web.root').pool, awaitsHost(world.instance('web'))]).toEqual(['shared', true]);
  });

  test('is waited for by a destroy, so that the trash gets the true copy', () => {
    move();
    world.act('Destroy', 'web');
    world.report('web', 'exited');
    expect([world.instance('web').state, world.job.cancelling?.asked]).toEqual(['destroying', true]);
    world.finish();
    expect(world.cluster.volumes.inTrash(world.trash[0].id)).toMatchObject([{ pool: 'shared' }]);
  });
});

test('a clone is stopped, has a new identity and no user data, and goes if its job fails', () => {
  world.launch('db', { userData: 'secret', protected: true });
  world.ask('CloneInstance', { instance: 'db', name: 'copy' });
  world.act('Start', 'copy');
  expect(awaitsHost(world.instance('copy'))).toBe(false);
  world.finish();
  const [db, copy] = ['db', 'copy'].map((name) => world.instance(name));
  expect([copy.secrets, copy.spec.protected, demandOf(world.cluster, copy).disksOn]).toEqual([{}, false, 'h1']);
  expect([identityOf(copy).uuid, copy.spec.nics[0].mac]).not.toContain(identityOf(db).uuid);
  expect(copy.spec.nics[0].mac).not.toBe(db.spec.nics[0].mac);

  world.ask('CloneInstance', { instance: 'db', name: 'half' });
  const { disk } = world.volume('half.root');
  world.finish({ error: 'no space' });
  expect([world.instance('half'), world.purges, world.trash]).toEqual([undefined, [disk], []]);
});

test('placement reserves whole sizes, up to capacity times overcommit, and what has been placed always starts', () => {
  world.create('big', { diskMiB: 951 });
  expect(world.place('big')).toMatchObject({ detail: expect.stringContaining('needs 951 MiB, has 950 MiB free') });
  world.must({ type: 'ChangePool', pool: 'local', changes: { overcommit: 2 } });
  world.place('big');
  world.report('big', 'running');
  world.must({ type: 'ChangePool', pool: 'local', changes: { overcommit: 0.5 } });
  world.halt('big');
  world.act('Start', 'big');
  expect(world.place('big')).toEqual(['instance.placed']);
});

test('quota counts volumes, images, snapshots and saved memory', () => {
  const used = () => usedBy(world.cluster, 'default').diskMiB;
  makeData();
  expect(used()).toBe(50 + 100 + 1);
  world.ask('TakeSnapshot', { instance: 'web', snapshot: 's', memory: true });
  world.finish({ snapshots: [{ tag: world.job.work.snapshot!.tag, sizeMiB: 7 }] });
  world.act('Suspend', 'web');
  world.report('web', 'suspended');
  expect(used()).toBe(151 + 7 + 256 + 256);
  limit(used());
  expect(makeData({ name: 'more', sizeMiB: 1 })).toMatchObject({ code: 'quota-exceeded' });
  expect(world.act('Resume', 'web')).toEqual(['instance.queued']);
});

test('a revert to a snapshot with memory leaves it suspended, unless its machine has changed', () => {
  world.ask('TakeSnapshot', { instance: 'web', snapshot: 's', memory: true });
  world.finish();
  world.halt('web');
  const revert = () => (
    world.ask('RevertSnapshot', { instance: 'web', snapshot: 's' }),
    world.finish(),
    world.instance('web').state
  );
  expect(revert()).toBe('suspended');
  world.act('Stop', 'web');
  world.act('Change', 'web', { changes: { cores: 2 } });
  expect(revert()).toBe('stopped');
});

test('a schedule takes one snapshot for the times that it missed, and keeps the newest', () => {
  const step = () => world.must({ type: 'StepSchedule', instance: world.instance('web').id });
  expect(world.act('Change', 'web', { changes: { snapshotSchedule: 'daily' } })).toMatchObject({
    field: 'snapshotSchedule',
  });
  world.act('Change', 'web', {
    changes: { snapshotSchedule: '0 3 * * *', snapshotZone: 'Europe/Paris', snapshotKeep: 1 },
  });
  expect([step(), snapshotDueAt(world.instance('web'))]).toEqual([[], Date.parse('1970-01-01T02:00Z')]);
  for (const day of ['04', '05']) {
    world.now = Date.parse(`1970-01-${day}T02:00Z`);
    while (step().length > 0) world.finish();
  }
  expect(world.instance('web').snapshots).toMatchObject([{ name: 'auto-19700105-0200', scheduled: true }]);
});

test('a drain moves a suspended guest, a volume and the trash, and is blocked by what fits nowhere', () => {
  world.launch('old');
  world.act('Destroy', 'old');
  world.report('old', 'exited');
  world.ask('CopyVolume', { volume: 'web.root', name: 'data' });
  world.finish();
  world.act('Suspend', 'web');
  world.report('web', 'suspended');
  world.reportSpace('h2', { local: 5, shared: 1000 });
  world.must({ type: 'DrainHost', host: 'h1' });
  expect(drainOf('h1')).toMatchObject({ state: 'blocked', blocked: { length: 3 } });
  world.reportSpace('h2', { local: 1000, shared: 1000 });
  for (const id of drainOf('h1').dueDisks) {
    world.must({ type: 'EvacuateDisks', host: world.host('h1').id, id });
    world.finish();
  }
  expect([drainOf('h1').state, world.cluster.volumes.on('h1')]).toEqual(['drained', []]);
  expect(world.instance('web')).toMatchObject({ state: 'suspended', home: 'h2', memory: { host: 'h2' } });
  // The trash reserves nothing, wherever it is.
  expect(world.cluster.volumes.reservedMiB('local', 'h2')).toBe(50 + 50);
});

test("a fence has the run's Ceph clients blocklisted by whoever opens its volumes next", () => {
  world.must({ type: 'CreatePool', request: { name: 'fast', kind: 'rbd', options: { pool: 'vms' } } });
  for (const host of ['h1', 'h2']) world.reportSpace(host, { local: 1000, shared: 1000, fast: 1000 });
  world.launch('db', { ha: true, storage: 'fast' });
  world.report('db', 'running', { clients: ['10.0.0.1:0/7'] });
  world.silence('h1');
  world.must({ type: 'FenceHost', host: 'h1' });
  expect([world.instance('db').run?.host, world.volume('db.root').barred]).toEqual(['h2', ['10.0.0.1:0/7']]);
  world.report('db', 'running');
  expect(world.volume('db.root').barred).toEqual([]);
});

describe('a live grow', () => {
  const grow = (volume: string, changes: object) => world.ask('ChangeVolume', { volume, changes });

  test('is about the volume that was named, which takes its other changes at once', () => {
    grow('web.root', { sizeMiB: 80, name: 'system' });
    expect(world.job.subject).toMatchObject({ kind: 'volume', name: 'system' });
    expect(world.cluster.volumes.reservedMiB('local', 'h1')).toBe(80);
    world.finish();
    expect([world.volume('system').sizeMiB, world.cluster.volumes.reservedMiB('local', 'h1')]).toEqual([80, 80]);
  });

  test.each([
    [5000, 'invalid'],
    [800, 'quota-exceeded'],
  ])('holds its room and its share of a quota of %d MiB until it fails', (quota, code) => {
    world.launch('db', { diskMiB: 50 });
    limit(quota);
    const sizeMiB = quota === 800 ? 450 : 600;
    grow('web.root', { sizeMiB });
    expect(grow('db.root', { sizeMiB })).toMatchObject({ code });
    world.finish({ error: 'no space' });
    expect(grow('db.root', { sizeMiB })).toEqual(['instance.job-begun']);
  });
});

test('a snapshot holds the quota for its memory while it is taken, and needs it again to leave the trash', () => {
  world.launch('db', { diskMiB: 50 });
  limit(400);
  const take = (instance: string) => world.ask('TakeSnapshot', { instance, snapshot: 's', memory: true });
  take('web');
  expect(take('db')).toMatchObject({ code: 'quota-exceeded' });
  world.finish();
  world.act('Destroy', 'web');
  world.report('web', 'exited');
  makeData();
  expect(world.ask('RestoreFromTrash', { entry: 'web' })).toMatchObject({ code: 'quota-exceeded' });
});

test('a volume that no host has made cannot be copied or grown beyond its shared pool', () => {
  makeData({ pool: 'shared', sizeMiB: 600 });
  expect(world.ask('CopyVolume', { volume: 'data', name: 'twin' })).toMatchObject({ code: 'no-room' });
  world.create('new');
  attach('new');
  expect(world.ask('ChangeVolume', { volume: 'data', changes: { sizeMiB: 1001 } })).toMatchObject({ code: 'invalid' });
  expect(world.cluster.volumes.reservedMiB('shared', null)).toBe(600);
});
