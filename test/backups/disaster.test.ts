// A cluster is lost, and only a store and its key are left. The tests follow on from each other.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { backUp, jobAt } from '../support/backups';
import { TestCluster } from '../support/cluster';
import { identityOf, Operator, recoveryStep, resticSteps } from '../support/disaster';
import { sh, TINY } from '../support/guests';
import { drover } from '../support/program';

const NOTE = 'written after the log was backed up';

const operator = new Operator();
const [lost, restored, other] = [0, 1, 2].map(() => new TestCluster(['--hosts', '1']));
let identities: object[];
let controlPlane: any;

afterAll(async () => {
  await Promise.all([lost, restored, other].map((cluster) => cluster.remove()));
  operator.remove();
});

const identitiesIn = (cluster: TestCluster) => Promise.all(['web-1', 'late'].map((name) => identityOf(cluster, name)));

function check(...flags: string[]) {
  const key = join(operator.dir, 'vault.key');
  return drover(['admin', 'restore', '--check', '--store', operator.store, '--key-file', key, ...flags]).ended;
}

const failure = (cause: RegExp) => ({ status: 1, stderr: expect.stringMatching(cause) });

test('a second backup of the control plane takes little room', async () => {
  const { api } = await lost.start();
  const store = { name: 'vault', url: operator.store, controlPlaneSchedule: '0 1 29 2 *' };
  await Promise.all([api.running('web-1', TINY), api.post('/v1/stores', store)]);
  await api.post('/v1/backup-plans', { name: 'nightly', store: 'vault', schedule: '0 2 29 2 *' });
  await operator.run(recoveryStep('Be ready'), lost);
  expect(await check()).toMatchObject(failure(/has no backup of a control plane/));

  const first = await backUp(api, { controlPlane: true, store: 'vault' });
  await sh(lost, 'web-1', 'echo older >/note');
  await backUp(api, { instance: 'web-1', store: 'vault' });
  controlPlane = await backUp(api, { controlPlane: true, store: 'vault' });
  expect(controlPlane.storedBytes).toBeLessThan(first.storedBytes / 100);
});

test('the metrics count backups, and say how new they are', async () => {
  expect((await lost.api.get('/metrics')).split('\n')).toEqual(
    expect.arrayContaining([
      'drover_backups{state="done"} 3',
      `drover_backup_newest_timestamp_seconds{store="vault",kind="control-plane"} ${Date.parse(controlPlane.at) / 1000}`,
      'drover_backup_newest_timestamp_seconds{store="vault",kind="volume"} 0',
      'drover_backup_uncovered_instances 0',
    ]),
  );
});

test('a new folder gets back the log, and every guest as of its newest backup', async () => {
  await sh(lost, 'web-1', `echo ${NOTE} >/note`);
  await lost.api.ok('PUT', '/v1/images/blank?format=raw', Buffer.alloc(2 ** 20));
  await lost.api.running('late', { ...TINY, image: 'blank' });
  await Promise.all(['web-1', 'late'].map((instance) => backUp(lost.api, { instance, store: 'vault' })));
  identities = await identitiesIn(lost);
  const { id } = await lost.api.get('/v1/cluster');
  await lost.remove();
  renameSync(operator.store, (operator.store = join(operator.dir, 'moved')));

  const said = await operator.run(recoveryStep('Restore the log'), restored);
  expect(said).toContain(controlPlane.snapshot.slice(0, 8));
  expect(said).toContain('backup-plan set nightly --no-paused');
  const { api } = await restored.start();
  await api.shows('/v1/cluster', { id, recovering: false });
  expect(await operator.run(recoveryStep('Restore the guests'), restored)).toContain('2 restored');
  expect(await sh(restored, 'web-1', 'cat /note')).toBe(NOTE);
  expect(await identitiesIn(restored)).toEqual(identities);
  await operator.run(recoveryStep('Finish'), restored);
  expect((await api.get('/v1/backups?controlPlane=true')).items).toMatchObject([
    {},
    { snapshot: controlPlane.snapshot },
  ]);
  expect(await api.get('/v1/cluster')).toMatchObject({ attention: [], backups: { uncoveredCount: 0 } });
  await restored.remove();
});

test("another cluster restores the guests, and leaves the first one's backups alone", async () => {
  const { api } = await other.start();
  const steps = recoveryStep('Restore into another cluster').replace('create old', '$& --control-plane-schedule none');
  expect(await operator.run(steps, other)).toContain('2 restored');
  expect(await identitiesIn(other)).toEqual(identities);
  const found = [...(await api.get('/v1/backups')).items, ...(await api.get('/v1/backups?controlPlane=true')).items];
  // With these, the store has more backups of a control plane than retention keeps of one day.
  const own = [];
  for (let count = 0; count < 2; count++) own.push(await backUp(api, { controlPlane: true, store: 'old' }));
  expect(await jobAt(api, '/v1/stores/old/prune')).toMatchObject({ state: 'done' });
  const left = JSON.parse(await operator.run(`${resticSteps().split('\n')[0]}; restic snapshots --json`));
  expect(found).toHaveLength(5);
  expect(left.map(({ id }: any) => id).sort()).toEqual([...found, ...own].map(({ snapshot }) => snapshot).sort());
  await other.remove();

  const wanted = controlPlane.snapshot.slice(0, 8);
  expect(await check()).toMatchObject(failure(new RegExp(`several clusters.*--snapshot.*${wanted}`)));
  expect(await check('--snapshot', wanted)).toMatchObject({ status: 0, stdout: expect.stringContaining('is whole') });
});

test('with no drover, restic gives a disk that boots under plain QEMU', async () => {
  const steps = resticSteps('Get the disk', "Get the control plane's backup", 'Boot it');
  await operator.watch(steps, NOTE, 'cat /note');
  expect(await operator.run('jq -r .subject.name instance.json; tar -tf drover.tar')).toMatch(
    /^web-1\nmanifest.json\n/,
  );
});

test('a wrong key is refused', async () => {
  writeFileSync(join(operator.dir, 'vault.key'), 'wrong\n');
  expect(await check()).toMatchObject(failure(/key/));
});
