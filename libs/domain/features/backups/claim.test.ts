import { BackupWorld } from './backups.testing';

test('a prune spares the snapshot of a cancelled backup if a scan has listed it meanwhile', () => {
  const world = new BackupWorld();
  world.launch('web');
  world.ask('CreateBackup', { instance: 'web' });
  const [{ job, kind, project, subject }] = world.backups;
  world.claim(job!);
  const late = world.storedBy(job!);
  world.ask('CancelJob', { job });
  world.ask('WorkOnStore', { store: 'local', work: { kind: 'scan' } });
  const scan = world.job.id;
  world.claim(scan);
  world.work(scan, 'RecordScan', { found: [{ kind, project, subject, plan: null, stored: late.stored }], gone: [] });
  world.work(scan, 'EndWork', { error: null });
  world.work(job!, 'RecordBackup', late);
  world.claim(world.jobOf('prune').id);
  expect(world.jobOf('prune').work.backups).toEqual([]);
  expect(world.backups.map(({ state }) => state)).toEqual(['done']);
});
