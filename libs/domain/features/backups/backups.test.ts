import { checkRole } from '../../commands/roles';
import { publicData } from '../log/public';
import { BackupWorld, HOUR_MS } from './backups.testing';
import { checkpointsOf } from './checkpoints';
import { uncoveredIn } from './coverage';
import { blockerOf } from './queue';

let world: BackupWorld;

beforeEach(() => {
  world = new BackupWorld();
  world.launch('web', { disks: [{ name: 'data', sizeMiB: 20 }], labels: { backup: 'yes' } });
});

const states = () => world.backups.map(({ state }) => state);
const blocker = (kind: string) => blockerOf(world.cluster, world.jobOf(kind));

describe('a backup', () => {
  test('holds nothing while it waits, and its instance from its claim until its host has ended it', () => {
    world.ask('CreateBackup', { instance: 'web' });
    const { id } = world.job;
    expect(world.instance('web').job).toBeNull();
    world.claim(id);
    expect(world.act('Migrate', 'web')).toMatchObject({ detail: expect.stringContaining('(backup)') });
    world.work(id, 'RecordBackup', world.storedBy(id));
    expect([states(), world.instance('web').job?.id]).toEqual([['done'], id]);
    expect(world.hostEnds(id)).toEqual(['instance.backed-up']);
    expect(world.job.state).toBe('done');
  });

  test('waits for another job on its disks', () => {
    world.ask('TakeSnapshot', { instance: 'web', snapshot: 'one' });
    const snapshot = world.job.id;
    world.ask('CreateBackup', { instance: 'web' });
    expect(world.claim(world.job.id)).toMatchObject({ detail: expect.stringContaining('(snapshot)') });
    world.hostEnds(snapshot);
    expect(world.carryOut().state).toBe('done');
  });

  test('is not done on the word of its host, nor of a worker that has lost it', () => {
    world.ask('CreateBackup', { instance: 'web' });
    const { id } = world.job;
    world.claim(id);
    expect(world.claim(id, 'w2')).toMatchObject({ code: 'conflict' });
    world.claim(id, 'w2', 'w1');
    expect(world.work(id, 'RecordBackup', world.storedBy(id))).toMatchObject({ code: 'conflict' });
    world.hostEnds(id);
    expect(world.backups).toMatchObject([{ state: 'failed', reason: 'its host ended it early' }]);
  });

  test('fails at once though its host is silent, and the failure goes with the next backup', () => {
    world.ask('CreateBackup', { instance: 'web' });
    const { id } = world.job;
    world.claim(id);
    world.work(id, 'EndWork', { error: 'the store is full' });
    expect(world.backups).toMatchObject([{ state: 'failed', reason: 'the store is full' }]);
    world.hostEnds(id, 'cancelled');
    world.backUp('web');
    expect(states()).toEqual(['done']);
  });

  test('fails when five workers in turn have died with it', () => {
    world.ask('CreateBackup', { instance: 'web' });
    for (let n = 1; n <= 6; n++) world.claim(world.job.id, `w${n}`, n > 1 ? `w${n - 1}` : undefined);
    expect(world.backups).toMatchObject([{ state: 'failed', reason: 'its backup-worker stopped 5 times' }]);
  });

  test('that is called off as its snapshot is written has that snapshot deleted', () => {
    world.ask('CreateBackup', { instance: 'web' });
    const { id } = world.job;
    world.claim(id);
    const result = world.storedBy(id);
    world.ask('CancelJob', { job: id });
    world.work(id, 'RecordBackup', result);
    expect(world.backups).toMatchObject([{ state: 'deleting', stored: { snapshot: result.stored.snapshot } }]);
    world.prune();
    expect(world.backups).toEqual([]);
  });

  test("counts from each store's newest good backup, and from no other", () => {
    world.addStore('vault');
    const [first, second, other] = [world.backUp('web'), world.backUp('web'), world.backUp('web', 'vault')];
    const checkpoints = () => checkpointsOf(world.cluster, world.volume('web.data'));
    expect(checkpoints()).toEqual([second.stored!.checkpoint, other.stored!.checkpoint]);
    world.ask('DeleteBackup', { backup: second.id });
    expect(checkpoints()).toEqual([first.stored!.checkpoint, other.stored!.checkpoint]);
  });

  test("counts toward its project's quota", () => {
    world.ask('ChangeProject', { quota: { backups: 1 } });
    world.backUp('web');
    expect(world.ask('CreateBackup', { instance: 'web' })).toMatchObject({ code: 'quota-exceeded' });
  });
});

describe('a store', () => {
  test('keeps its key and its login out of what is public', () => {
    const login = { accessKeyId: 'id-1234', secretAccessKey: 'secret-5678' };
    world.must({ type: 'CreateStore', request: { name: 's3', url: 's3://bucket/a', key: 'key-9', login }, newKey: '' });
    world.must({ type: 'FetchStoreKey', store: 's3' });
    expect(JSON.stringify(world.log.map(publicData))).not.toMatch(/1234|5678|key-9/);
    expect(world.cluster.stores.named('s3')[0]!.secrets).toEqual({ key: 'key-9', login });
  });

  test.each(['backups', '/a/../b', 's3://', 's3://B', 'sftp://host/a', '/backups/', '//backups/inner'])(
    'cannot be at %s',
    (url) =>
      expect(world.send({ type: 'CreateStore', request: { name: 'x', url }, newKey: 'k' })).toMatchObject({
        field: 'url',
      }),
  );

  test('cannot be moved into another', () => {
    world.addStore('vault');
    const move = (url: string) => world.send({ type: 'ChangeStore', store: 'vault', changes: { url } });
    expect(move('/backups/inner')).toMatchObject({ code: 'conflict', field: 'url' });
    expect(move('/vault/inner')).toEqual(['store.changed']);
  });

  test('that cannot be opened is forgotten', () => {
    world.must({ type: 'CreateStore', request: { name: 'x', url: '/x' }, newKey: 'k' });
    world.claim(world.job.id);
    expect(world.work(world.job.id, 'EndWork', { error: 'wrong key' })).toEqual(['store.deleted']);
  });

  test('is not forgotten with the only key to its backups', () => {
    world.backUp('web');
    const forget = () => world.send({ type: 'DeleteStore', store: 'local', force: true });
    expect(forget()).toMatchObject({ detail: expect.stringContaining('nobody has its key') });
    world.must({ type: 'FetchStoreKey', store: 'local' });
    expect(forget()).toEqual(['backup.deleted', 'store.deleted']);
  });

  test('is pruned and backed up to in turns', () => {
    const old = world.backUp('web');
    world.ask('CreateBackup', { instance: 'web' });
    const { id } = world.job;
    world.claim(id);
    world.ask('DeleteBackup', { backup: old.id });
    expect(blocker('prune')).toMatchObject({ code: 'waiting-for-store', job: id });
    world.carryOut(id);
    world.claim(world.jobOf('prune').id);
    world.ask('CreateBackup', { instance: 'web' });
    expect(blocker('backup')).toMatchObject({ code: 'waiting-for-store', kind: 'prune' });
  });

  test('with damage is repaired by itself, and is not pruned until no backup lacks data', () => {
    const { id: backup } = world.backUp('web');
    world.ask('VerifyBackup', { backup });
    const verify = world.job.id;
    world.claim(verify);
    world.work(verify, 'RecordDamage', { damagedPacks: ['p1'], broken: [backup] });
    world.work(verify, 'EndWork', { error: 'damaged' });
    expect(world.backups).toMatchObject([{ state: 'damaged', verifiedAt: null }]);
    const repair = world.jobOf('repair').id;
    world.claim(repair);
    expect(world.work(repair, 'RecordDamage', { repairedPacks: ['p1'], broken: [backup] })).toEqual(['store.repaired']);
    const prune = () => world.send({ type: 'WorkOnStore', store: 'local', work: { kind: 'prune' } });
    expect(prune()).toMatchObject({ code: 'conflict' });
    expect(world.work(repair, 'RecordDamage', { sound: [backup] })).toEqual(['backup.mended']);
    expect(prune()).toEqual([]);
  });

  test('remembers a failed copy until one to that very store succeeds, or that store goes', () => {
    const copy = (to: string, error: string | null) => {
      world.must({ type: 'WorkOnStore', store: 'local', work: { kind: 'copy', to } });
      world.claim(world.job.id);
      world.work(world.job.id, 'EndWork', { error });
      return world.cluster.stores.named('local')[0]!.faults;
    };
    for (const name of ['near', 'far']) world.addStore(name);
    copy('far', 'no route');
    expect(copy('near', null)).toEqual({ 'copy to far': 'no route' });
    world.must({ type: 'DeleteStore', store: 'far' });
    expect(world.cluster.stores.named('local')[0]!.faults).toEqual({});
  });

  test('gets a backup of the control plane every night', () => {
    const step = () => world.must({ type: 'StepStore', store: world.cluster.stores.named('local')[0]!.id });
    expect(step()).toEqual([]);
    world.now += 72 * HOUR_MS;
    expect([step(), step()]).toEqual([['store.changed', 'backup.created'], []]);
    expect(world.backups).toMatchObject([{ kind: 'control-plane', project: null }]);
  });
});

describe('a plan', () => {
  const create = (request: object = {}) =>
    world.ask('CreateBackupPlan', { request: { name: 'nightly', schedule: '0 2 * * *', ...request } });
  const step = () => world.must({ type: 'StepBackupPlan', plan: [...world.cluster.backupPlans.values()][0]!.id });
  const night = () => {
    world.now += 24 * HOUR_MS;
    step();
  };

  test('makes up once for however many runs were missed, and queues nothing twice', () => {
    create();
    expect(step()).toEqual([]);
    world.now += 100 * HOUR_MS;
    expect([step(), step()]).toEqual([['backup-plan.ran', 'backup.created'], []]);
    night();
    expect(states()).toEqual(['running']);
  });

  test('covers by label, or else the whole project with its loose volumes', () => {
    world.launch('db', { disks: [{ name: 'old', sizeMiB: 5 }] });
    world.halt('db');
    world.ask('DetachVolume', { volume: 'db.old' });
    create({ labels: { backup: 'yes' } });
    expect(uncoveredIn(world.cluster, () => true).map(({ spec }) => spec.name)).toEqual(['db']);
    world.ask('ChangeBackupPlan', { plan: 'nightly', changes: { labels: {} } });
    night();
    expect(world.backups.map(({ subject }) => subject.name)).toEqual(['web', 'db', 'db.old']);
  });

  test('makes no more at once than it may', () => {
    world.launch('db');
    create({ parallel: 1 });
    night();
    const [first, second] = world.cluster.jobs.waiting;
    world.claim(first!.id);
    expect(blockerOf(world.cluster, second!)).toEqual({ code: 'waiting-for-plan', plan: 'nightly', parallel: 1 });
    world.carryOut(first!.id);
    expect(blockerOf(world.cluster, second!)).toBeNull();
  });

  test('deletes only its own backups, and none because of one that failed or is damaged', () => {
    const manual = world.backUp('web');
    create({ keep: { last: 1 } });
    night();
    const first = world.carryOut();
    night();
    const failing = world.jobOf('backup').id;
    world.claim(failing);
    world.hostEnds(failing, 'its guest died');
    expect(states()).toEqual(['done', 'done', 'failed']);
    night();
    const third = world.carryOut();
    expect(world.cluster.backups.get(first.id)!.state).toBe('deleting');
    world.prune();
    expect(world.backups.map(({ id }) => id)).toEqual([manual.id, third.id]);
  });

  test("goes on at its project's quota for as long as each backup takes the place of another", () => {
    world.ask('ChangeProject', { quota: { backups: 1 } });
    create({ keep: { last: 1 } });
    night();
    world.carryOut();
    world.launch('db');
    night();
    world.carryOut();
    expect(world.backups.map(({ subject, state }) => `${subject.name} ${state}`)).toEqual([
      'web deleting',
      'db failed',
      'web done',
    ]);
  });

  test('copies to a second store, where its retention holds too', () => {
    world.addStore('offsite');
    create({ keep: { last: 1 }, copyTo: 'offsite' });
    for (const round of [1, 2]) {
      night();
      const { id } = world.carryOut();
      const copy = world.jobOf('copy').id;
      world.claim(copy);
      expect(world.cluster.jobs.get(copy)!.work.backups).toEqual([id]);
      world.work(copy, 'RecordCopies', { copies: { [id]: `copy-${round}` } });
      world.work(copy, 'EndWork', { error: null });
    }
    expect(world.cluster.backups.inStore('offsite')).toMatchObject([
      { state: 'deleting' },
      { state: 'done', stored: { snapshot: 'copy-2', checkpoint: null } },
    ]);
  });

  test('boots a backup as a clone with no network, which goes when the test ends', () => {
    create({ bootTest: true });
    night();
    const backup = world.carryOut();
    const { id } = world.jobOf('boot-test');
    world.claim(id);
    world.work(id, 'BeginBootTest', { contents: world.contentsOf(backup.id) });
    expect(world.instance(`boot-test-${id}`)).toMatchObject({ state: 'pending', identity: null, spec: { nics: [] } });
    world.work(id, 'EndWork', { error: null });
    expect(world.backups).toMatchObject([{ bootTest: { error: null } }]);
    expect([world.cluster.instances.size, world.cluster.jobs.running, world.trash]).toEqual([1, [], []]);
  });

  test('begins no boot test while the last of that instance goes on', () => {
    create({ bootTest: true });
    const backUp = () => {
      night();
      const { id } = world.carryOut();
      return world.cluster.jobs.usingBackup(id).map(({ kind }) => kind);
    };
    expect([backUp(), backUp()]).toEqual([['boot-test'], []]);
    world.ask('CancelJob', { job: world.jobOf('boot-test').id });
    expect(backUp()).toEqual(['boot-test']);
  });

  test("of all projects is an admin's, and so are its backups", () => {
    create({ allProjects: true });
    night();
    const { id: backup } = world.carryOut();
    const asMember = (command: object) =>
      checkRole(world.cluster, 'member', { project: 'default', ...command } as never);
    expect(asMember({ type: 'DeleteBackup', backup })).toMatchObject({ refusal: { code: 'forbidden' } });
    expect(asMember({ type: 'DeleteBackupPlan', plan: 'nightly' })).toMatchObject({ refusal: { code: 'forbidden' } });
    expect(asMember({ type: 'VerifyBackup', backup })).toBeNull();
  });

  test("no member is told of the control plane's backup by asking it for a file", () => {
    world.ask('CreateBackup', { controlPlane: true });
    const command = { type: 'GetBackupFile', project: 'default', backup: world.backups[0]!.id, path: '/' } as const;
    expect(checkRole(world.cluster, 'member', command)).toMatchObject({ refusal: { code: 'not-found' } });
  });

  test.each([
    [{ schedule: 'nightly' }, 'schedule'],
    [{ zone: 'Paris' }, 'zone'],
    [{ keep: { daily: 0 } }, 'keep'],
    [{ copyTo: 'local' }, 'copyTo'],
    [{ store: 'nowhere' }, 'store'],
  ])('cannot have %j', (request, field) => expect(create(request)).toMatchObject({ field }));
});
