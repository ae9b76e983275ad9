import { BackupWorld } from './backups.testing';
import { uncoveredIn } from './coverage';

function duringBootTest() {
  const world = new BackupWorld();
  world.launch('web');
  world.ask('CreateBackupPlan', { request: { name: 'nightly', schedule: '0 2 * * *', bootTest: true } });
  world.ask('RunBackupPlan', { plan: 'nightly' });
  const contents = world.contentsOf(world.carryOut().id);
  const { id } = world.jobOf('boot-test');
  world.claim(id);
  world.work(id, 'BeginBootTest', { contents });
  return { world, id, name: `boot-test-${id}` };
}

test('no plan backs up the instance of a boot test, and none is missed for it', () => {
  const { world } = duringBootTest();
  world.ask('RunBackupPlan', { plan: 'nightly' });
  expect(world.backups.map(({ subject }) => subject.name)).toEqual(['web', 'web']);
  world.ask('DeleteBackupPlan', { plan: 'nightly' });
  expect(uncoveredIn(world.cluster, () => true).map(({ spec }) => spec.name)).toEqual(['web']);
});

test('a backup of that instance ends with the test', () => {
  const { world, id, name } = duringBootTest();
  world.place(name);
  world.report(name, 'running', { filled: [world.volume(`${name}.root`).disk] });
  world.ask('CreateBackup', { instance: name });
  world.claim(world.job.id);
  expect(world.backups.map(({ state }) => state)).toEqual(['done', 'running']);
  world.work(id, 'EndWork', { error: null });
  expect(world.backups.map(({ state }) => state)).toEqual(['done']);
});
