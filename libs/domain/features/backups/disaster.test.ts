// Restores after hosts, pools or a store were lost, and a store that two clusters share.
import { CONTROL_PLANE } from '../../entities/backup/backup';
import { BackupWorld, HOUR_MS } from './backups.testing';

let world: BackupWorld;

beforeEach(() => (world = new BackupWorld()));

const remove = (host: string) => world.must({ type: 'RemoveHost', host, force: true });

function stoppedWithBackup(request: object = {}): string {
  world.launch('web', request);
  const { id } = world.backUp('web');
  world.halt('web');
  return id;
}

describe('a restore in place', () => {
  test('takes an instance off a removed host, even one that it was pinned to', () => {
    const backup = stoppedWithBackup({ host: 'h1' });
    remove('h1');
    world.restore(backup, { inPlace: true });
    world.finishRestore();
    expect(world.instance('web')).toMatchObject({ home: 'h2', spec: { host: null } });
    world.act('Start', 'web');
    expect(world.place('web', 'h2')).toEqual(['instance.placed']);
  });

  test('keeps a pin, which moves only to a host that is named', () => {
    const backup = stoppedWithBackup({ host: 'h1' });
    for (const host of [undefined, 'h2']) {
      world.restore(backup, { inPlace: true, host });
      world.finishRestore();
      expect([world.instance('web').spec.host, world.disks('web')[0]!.host]).toEqual([host ?? 'h1', host ?? 'h1']);
    }
  });

  test('names a disk that it would leave on a removed host', () => {
    const backup = stoppedWithBackup({ disks: [{ name: 'data', sizeMiB: 20 }] });
    remove('h1');
    expect(world.restore(backup, { inPlace: true, disk: 'root' })).toMatchObject({
      detail: expect.stringContaining('web.data, which this leaves on a host that was removed'),
    });
    world.act('Change', 'web', { changes: { removeDisks: ['data'] } });
    expect(world.restore(backup, { inPlace: true, disk: 'root' })).toContain('instance.job-begun');
  });

  test.each([false, true])('takes an instance out of a lost pool, if another is named (instant: %s)', (instant) => {
    const backup = stoppedWithBackup({ storage: 'shared' });
    for (const host of ['h1', 'h2']) {
      const profile = world.host(host).profile!;
      const features = profile.features.filter((each) => each !== 'shared-storage');
      world.must({ type: 'ReportHost', host, profile: { ...profile, features }, runs: [], purged: [] });
    }
    expect(world.restore(backup, { inPlace: true })).toMatchObject({ detail: expect.stringContaining('name another') });
    world.restore(backup, { inPlace: true, pool: 'local', instant });
    if (!instant) world.finishRestore();
    expect([world.instance('web').spec.storage, world.disks('web')[0]!.pool]).toEqual(['local', 'local']);
    world.act('Start', 'web');
    expect(world.place('web', 'h1')).toEqual(['instance.placed']);
  });

  test('leaves alone another instance of the same name', () => {
    const backup = stoppedWithBackup();
    world.act('Destroy', 'web');
    stoppedWithBackup();
    expect(world.restore(backup, { inPlace: true })).toMatchObject({ detail: expect.stringContaining('another web') });
  });

  test('does not take an ha instance off shared storage', () => {
    const backup = stoppedWithBackup({ storage: 'shared', ha: true });
    expect(world.restore(backup, { inPlace: true, pool: 'local' })).toMatchObject({ code: 'invalid', field: 'ha' });
  });
});

function scan(found: object[], gone: string[] = []) {
  const { id } = world.jobOf('scan');
  world.claim(id);
  world.work(id, 'RecordScan', { found, gone });
  world.work(id, 'EndWork', { error: null });
}

test('a restored log makes none of its unfinished backups again, since its store may have them', () => {
  world.launch('web');
  world.ask('CreateBackup', { instance: 'web' });
  world.ask('CreateBackup', { controlPlane: true });
  world.claim(world.jobOf('control-plane-backup').id);
  world.must({ type: 'BeginGeneration', seen: { generation: 1, position: 1e9 } });
  expect(world.cluster.jobs.running).toEqual([]);
  expect(world.backups).toMatchObject([{ kind: 'instance', state: 'failed', reason: 'the log was restored' }]);
});

test('the store of a lost folder begins again, once', () => {
  const backup = stoppedWithBackup();
  const provide = () => world.must({ type: 'ProvideStore', url: '/new', newKey: 'other', lost: 'r-local' });
  provide();
  expect(world.cluster.stores.named('local')).toMatchObject([{ url: '/new', repository: null }]);
  world.must({ type: 'NoteStore', store: 'local', repository: 'r-new' });
  scan([], [backup]);
  expect([provide(), world.backups]).toEqual([[], []]);
});

test.each([
  ['its own', CONTROL_PLANE.id, 7],
  ["none of another cluster's", 'control-plane.other', 0],
])('retention deletes %s old backups of the control plane', (_, id, deleted) => {
  const storedAt = (at: number) => ({
    ...{ snapshot: `s${at}`, original: `s${at}`, at, consistency: 'quiesced', whyNotQuiesced: null, disks: [] },
    ...{ sizeBytes: 1, readBytes: 1, storedBytes: 1, checkpoint: null },
  });
  const old = Array.from({ length: 10 }, (_, index) => storedAt(HOUR_MS + index));
  world.addStore('offsite');
  world.must({ type: 'WorkOnStore', store: 'local', work: { kind: 'scan' } });
  scan(old.map((stored) => ({ kind: 'control-plane', project: null, subject: { id, name: id }, plan: null, stored })));
  const deletedIn = (store: string) => world.cluster.backups.inStore(store, 'deleting').length;

  world.must({ type: 'WorkOnStore', store: 'local', work: { kind: 'copy', to: 'offsite' } });
  const copy = world.jobOf('copy').id;
  world.claim(copy);
  world.work(copy, 'RecordCopies', {
    copies: Object.fromEntries(world.backups.map((each) => [each.id, `c${each.id}`])),
  });
  world.work(copy, 'EndWork', { error: null });
  expect(deletedIn('offsite')).toBe(deleted);

  world.ask('CreateBackup', { controlPlane: true });
  const { id: job, work } = world.jobOf('control-plane-backup');
  world.claim(job);
  expect(world.work(job, 'RecordBackup', { backup: work.backups![0], stored: storedAt(2 * HOUR_MS) })).toContain(
    'backup.done',
  );
  expect(deletedIn('local')).toBe(deleted && deleted + 1);
});
