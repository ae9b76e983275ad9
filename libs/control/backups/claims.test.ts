import { BackupWorld } from '#libs/domain/features/backups/backups.testing';
import { nextClaim } from './claims';

const next = ({ cluster }: BackupWorld, worker = 'w1', gone: string[] = []) =>
  nextClaim(cluster, { worker, isGone: (other) => gone.includes(other) });

/** Claims all that it would, and gives the kinds and subjects. */
function claimAll(world: BackupWorld, worker = 'w1'): string[] {
  const claimed: string[] = [];
  for (let claim = next(world, worker); claim; claim = next(world, worker)) {
    world.must(claim);
    const { kind, subject } = world.cluster.jobs.get(claim.job)!;
    claimed.push(`${kind} ${subject.name}`);
  }
  return claimed;
}

function planned(names: string[], parallel: number) {
  const world = new BackupWorld();
  for (const [index, name] of names.entries()) {
    world.create(name, { host: index % 2 === 0 ? 'h1' : 'h2' });
    world.act('Stop', name);
  }
  world.ask('CreateBackupPlan', { request: { name: 'nightly', schedule: '0 2 * * *', parallel } });
  world.ask('RunBackupPlan', { plan: 'nightly' });
  return world;
}

test('what a person asks goes ahead of a plan, which has no more at once than it may', () => {
  const world = planned(['a', 'b', 'c', 'd'], 2);
  world.ask('CreateBackup', { instance: 'd' });
  expect(claimAll(world)).toEqual(['backup d', 'backup a', 'backup b']);
  expect(next(world, 'w2')).toBeUndefined();
});

test('a job that cannot begin holds up none behind it', () => {
  const world = planned(['a', 'b'], 4);
  world.ask('CreateBackup', { instance: 'a' });
  expect(claimAll(world)).toEqual(['backup a', 'backup b']);
});

test("a worker takes eight of a plan's jobs, and keeps room for people", () => {
  const world = planned([...'abcdefghij'], 10);
  expect(claimAll(world)).toHaveLength(8);
  world.ask('CreateBackup', { instance: 'j' });
  expect(claimAll(world)).toEqual(['backup j']);
  expect(claimAll(world, 'w2')).toEqual(['backup i']);
});

test('a prune waits for the whole run of a plan, and then for a check', () => {
  const world = planned(['a', 'b'], 1);
  for (const kind of ['prune', 'check']) world.ask('WorkOnStore', { store: 'local', work: { kind } });
  for (let left = 2; left > 0; left--) world.carryOut(next(world)!.job);
  expect(claimAll(world)).toEqual(['check local']);
  world.work(world.jobOf('check').id, 'EndWork', { error: null });
  expect(claimAll(world)).toEqual(['prune local']);
});

test('a job is taken over only from a worker that is gone, and ahead of new ones', () => {
  const world = planned(['a'], 1);
  const { job } = next(world)!;
  world.claim(job);
  expect([next(world, 'w2'), next(world, 'w1', ['w1'])]).toEqual([undefined, undefined]);
  world.ask('WorkOnStore', { store: 'local', work: { kind: 'scan' } });
  expect(next(world, 'w2', ['w1'])).toEqual({ type: 'ClaimJob', job, worker: 'w2', from: 'w1' });
});

test('an instance that is about to start is left alone, and one that fits nowhere is backed up', () => {
  const world = new BackupWorld();
  world.create('web');
  world.ask('CreateBackup', { instance: 'web' });
  expect(next(world)).toBeUndefined();
  for (const host of ['h1', 'h2']) world.must({ type: 'CordonHost', host });
  expect(claimAll(world)).toEqual(['backup web']);
});
