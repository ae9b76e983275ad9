import { BackupWorld, HOUR_MS } from '#libs/domain/features/backups/backups.testing';
import { attentionOf } from './attention';
import type { Audience } from './rule';

const MEMBER: Audience = { isAdmin: false, project: 'default' };

function linesIn({ cluster, now }: BackupWorld, audience: Audience = { isAdmin: true }): string[] {
  const signals = { monitorIsHeard: true, contested: [], fenceOf: () => null, nowMs: now };
  return attentionOf({ cluster, audience, signals }).attention.map(
    ({ kind, name, detail }) => `${kind} ${name}: ${detail}`,
  );
}

function withGuest() {
  const world = new BackupWorld();
  world.launch('web');
  world.ask('FetchStoreKey', { store: 'local' });
  return world;
}

function fail(world: BackupWorld, error: string) {
  const { id, kind } = world.job;
  world.claim(id);
  world.work(id, 'EndWork', { error });
  if (kind === 'backup') world.hostEnds(id, 'it was cancelled');
}

test('a key that nobody has needs attention once there is a backup to lose', () => {
  const world = new BackupWorld();
  world.launch('web');
  expect(linesIn(world)).toEqual([]);
  world.backUp('web');
  expect(linesIn(world)).toEqual([expect.stringMatching(/^store local: its key has never been fetched/)]);
  expect(linesIn(world, MEMBER)).toEqual([]);
  world.ask('FetchStoreKey', { store: 'local' });
  expect(linesIn(world)).toEqual([]);
});

test.each<[string, (world: BackupWorld) => unknown]>([
  ['the next one is done', (world) => world.backUp('web')],
  ['its instance is gone', (world) => [world.act('Destroy', 'web'), world.report('web', 'exited')]],
])('a failed backup is shown to its project until %s', (_until, settle) => {
  const world = withGuest();
  world.ask('CreateBackup', { instance: 'web' });
  fail(world, 'the store is full');
  expect(linesIn(world, MEMBER)).toEqual(['backup web: its latest backup to local failed: the store is full']);
  expect(linesIn(world, { isAdmin: false, project: 'other' })).toEqual([]);
  settle(world);
  expect(linesIn(world)).toEqual([]);
});

test('damage is shown on the store until it is repaired, and on the backup until that is mended', () => {
  const world = withGuest();
  const { id } = world.backUp('web');
  world.ask('VerifyBackup', { backup: id });
  const verify = world.job.id;
  world.claim(verify);
  world.work(verify, 'RecordDamage', { damagedPacks: ['p1'], broken: [id] });
  const damaged = expect.stringMatching(`^backup web: its backup ${id} in local is damaged`);
  expect(linesIn(world)).toEqual([expect.stringMatching(/^store local: it has damaged data/), damaged]);
  world.work(verify, 'RecordDamage', { repairedPacks: ['p1'] });
  expect(linesIn(world)).toEqual([damaged]);
  world.work(verify, 'RecordDamage', { sound: [id] });
  expect(linesIn(world)).toEqual([]);
});

test("a store's job that failed is shown until one of its kind succeeds", () => {
  const world = withGuest();
  const prune = () => world.ask('WorkOnStore', { store: 'local', work: { kind: 'prune' } });
  prune();
  fail(world, 'it is locked');
  expect(linesIn(world)).toEqual(['store local: its latest prune failed: it is locked']);
  prune();
  world.prune();
  expect(linesIn(world)).toEqual([]);
});

test('a plan is overdue if it does not begin, or if its backups are still waiting at its next run', () => {
  const world = withGuest();
  world.now = Date.parse('2030-06-01T01:00Z');
  world.ask('CreateBackupPlan', { request: { name: 'nightly', schedule: '0 2,14 * * *' } });
  const [{ id: plan }] = world.cluster.backupPlans.values();
  world.now += HOUR_MS;
  expect(linesIn(world)).toEqual([]);
  world.now += HOUR_MS;
  expect(linesIn(world)).toEqual(['backup-plan nightly: it is overdue, and has not begun']);
  world.ask('StepBackupPlan', { plan });
  expect(linesIn(world)).toEqual([]);
  world.now += 11 * HOUR_MS;
  world.ask('StepBackupPlan', { plan });
  expect(linesIn(world)).toEqual([expect.stringMatching(/^backup-plan nightly: its backups of web are overdue/)]);
  world.carryOut();
  expect(linesIn(world)).toEqual([]);
});

test('a failed boot test is shown until there is a newer backup', () => {
  const world = withGuest();
  world.ask('CreateBackupPlan', { request: { name: 'nightly', schedule: '0 2 * * *', bootTest: true } });
  world.ask('RunBackupPlan', { plan: 'nightly' });
  const { id } = world.carryOut();
  fail(world, 'it did not answer');
  expect(linesIn(world)).toEqual([`backup web: its latest backup, ${id}, failed its boot test: it did not answer`]);
  world.backUp('web');
  expect(linesIn(world)).toEqual([]);
});
