import { identityOf } from '../../values/identity';
import { BackupWorld } from './backups.testing';

let world: BackupWorld;
let backup: string;

beforeEach(() => {
  world = new BackupWorld();
  world.launch('web', { disks: [{ name: 'data', sizeMiB: 20 }], userData: 'secret' });
  backup = world.backUp('web').id;
});

function destroy(name: string, purge = true) {
  world.act('Destroy', name, { purge });
  world.report(name, 'exited');
}

const diskIds = (name: string) => world.disks(name).map(({ disk }) => disk);

test('a restore is the instance that was lost, or a clone while that exists', () => {
  const lost = world.instance('web');
  expect(world.restore(backup)).toMatchObject({ code: 'name-taken', detail: expect.stringContaining('in place') });
  world.restore(backup, { name: 'twin' });
  world.finishRestore();
  expect(world.instance('twin')).toMatchObject({ state: 'stopped', identity: null, job: null });
  expect(world.instance('twin').secrets).toEqual({});
  expect(world.instance('twin').spec.nics[0]!.mac).not.toBe(lost.spec.nics[0]!.mac);
  destroy('web');
  world.restore(backup);
  world.finishRestore();
  const { nics, disks } = lost.spec;
  expect(world.instance('web')).toMatchObject({
    identity: identityOf(lost),
    secrets: lost.secrets,
    spec: { nics, disks },
  });
  expect(world.disks('web')).toMatchObject([0, 1].map(() => ({ made: true, digest: null })));
});

test('a restore that fails leaves no instance, no volume and no disk', () => {
  for (const wishes of [{ name: 'twin' }, { name: 'loose', disk: 'data' }]) {
    world.restore(backup, wishes);
    const { id, work } = world.job;
    const disks = work.volumes.map((volume) => world.cluster.volumes.get(volume)!.disk);
    world.claim(id);
    world.hostEnds(id, 'the pool is full');
    expect([world.cluster.instances.size, world.cluster.volumes.size, world.trash]).toEqual([1, 2, []]);
    expect(world.purges).toEqual(expect.arrayContaining(disks));
  }
});

test('a backup that is being restored cannot be deleted', () => {
  world.restore(backup, { name: 'twin' });
  expect(world.ask('DeleteBackup', { backup })).toMatchObject({ code: 'in-use' });
});

test('no other project finds a backup', () => {
  world.must({ type: 'CreateProject', request: { name: 'lab' } });
  expect(world.restore(backup, { project: 'lab' })).toMatchObject({ code: 'not-found' });
});

describe('in place', () => {
  test('it needs a stopped instance', () => {
    expect(world.restore(backup, { inPlace: true })).toMatchObject({ code: 'wrong-state' });
  });

  test('the old disks stay until the new ones are whole, and then go to the trash with their snapshots', () => {
    world.ask('TakeSnapshot', { instance: 'web', snapshot: 'one' });
    world.finish();
    world.halt('web');
    const old = diskIds('web');
    world.restore(backup, { inPlace: true });
    expect(diskIds('web')).toEqual(old);
    world.finishRestore();
    expect(world.instance('web')).toMatchObject({ snapshots: [], spec: { imageDigest: null } });
    expect(world.disks('web').map(({ digest, disk }) => digest === null && !old.includes(disk))).toEqual([true, true]);
    expect(world.trash).toMatchObject([{ kind: 'restore', instance: { snapshots: [{ name: 'one' }] } }]);
    expect(world.cluster.volumes.inTrash(world.trash[0]!.id).map(({ disk }) => disk)).toEqual(old);
    expect(world.purges).toEqual([]);
  });

  test('a root disk is refused on a bus that its system was not installed on', () => {
    world.halt('web');
    world.act('Change', 'web', { changes: { diskBus: 'sata' } });
    expect(world.restore(backup, { inPlace: true })).toMatchObject({
      code: 'conflict',
      detail: expect.stringContaining('--disk-bus virtio'),
    });
  });

  test('a failure leaves the instance as it was', () => {
    world.halt('web');
    const old = diskIds('web');
    world.restore(backup, { inPlace: true });
    const copies = world.disks('web').map(({ movingTo }) => movingTo!.disk);
    world.claim(world.job.id);
    world.hostEnds(world.job.id, 'the pool is full');
    expect([diskIds('web'), world.purges, world.trash]).toEqual([old, copies, []]);
  });

  test('one disk leaves the others alone, and with purge its old data goes at once', () => {
    world.halt('web');
    const [root, data] = diskIds('web');
    world.restore(backup, { inPlace: true, disk: 'data', purge: true });
    world.finishRestore();
    expect([diskIds('web')[0], world.purges, world.trash]).toEqual([root, [data], []]);
    expect(world.instance('web').spec.image).toBe('tiny');
  });
});

test('a damaged backup may be tried, but no guest boots from it', () => {
  world.ask('VerifyBackup', { backup });
  const { id } = world.jobOf('verify');
  world.claim(id);
  world.work(id, 'RecordDamage', { broken: [backup] });
  expect(world.restore(backup, { name: 'twin', instant: true })).toMatchObject({ code: 'conflict', field: 'instant' });
  expect(world.restore(backup, { name: 'twin' })).toContain('instance.created');
});

describe('an instant restore', () => {
  beforeEach(() => {
    world.restore(backup, { name: 'twin', instant: true });
    world.place('twin');
    world.report('twin', 'running');
  });

  test('keeps its guest from other work, and its backup from deletion, until every disk is filled', () => {
    const { id } = world.jobOf('instant-restore');
    const tries = () => [
      world.act('Migrate', 'twin'),
      world.act('Suspend', 'twin'),
      world.ask('TakeSnapshot', { instance: 'twin', snapshot: 'one' }),
      world.ask('CloneInstance', { instance: 'twin', name: 'third' }),
      world.ask('CreateBackup', { instance: 'twin' }),
      world.ask('CancelJob', { job: id }),
      world.ask('DeleteBackup', { backup }),
    ];
    world.report('twin', 'running', { filled: diskIds('twin').slice(0, 1) });
    expect(tries().filter(Array.isArray)).toEqual([]);
    expect(world.report('twin', 'running', { filled: diskIds('twin') })).toEqual(['instance.restored']);
    expect(world.cluster.jobs.get(id)!.state).toBe('done');
    expect(world.ask('DeleteBackup', { backup })).toEqual(['backup.deleting']);
  });

  test('goes on after a crash, a restore of the log, and a stay in the trash', () => {
    const { id } = world.jobOf('instant-restore');
    world.report('twin', 'failed', { reason: 'killed', booted: true });
    expect(world.jobOf('instant-restore').id).toBe(id);
    world.act('Destroy', 'twin');
    expect(world.cluster.jobs.get(id)!.state).toBe('cancelled');
    expect(world.ask('DeleteBackup', { backup })).toMatchObject({ detail: expect.stringContaining('in the trash') });
    world.ask('RestoreFromTrash', { entry: 'twin' });
    world.must({ type: 'BeginGeneration', seen: { generation: 1, position: 1e9 } });
    expect(world.jobOf('instant-restore').subject).toMatchObject({ id: world.instance('twin').id, name: 'twin' });
  });

  test('in place, it starts the instance on new disks at once', () => {
    world.halt('web');
    const old = diskIds('web');
    world.restore(backup, { inPlace: true, instant: true });
    expect(world.instance('web').state).toBe('pending');
    expect(world.disks('web')).toMatchObject(
      ['root', 'data'].map((disk) => ({ made: false, behind: { backup, disk } })),
    );
    expect(world.cluster.volumes.inTrash(world.trash[0]!.id).map(({ disk }) => disk)).toEqual(old);
    expect(world.purges).toEqual([]);
  });
});
