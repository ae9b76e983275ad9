// The verbs of stores, backups and plans, against a whole cluster. Each test goes on from the one before.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { sh, TINY } from '../support/guests';
import { DROVER, drover } from '../support/program';
import { restic, RESTICS } from '../support/restic';
import { HAS_S3, startS3 } from '../support/s3';

const cluster = sharedCluster(['--hosts', '1']);

const { cli, ok, fails } = cliOf(cluster);

const json = async (line: string) => JSON.parse(await ok(`--json ${line}`));

const inScratch = (name: string) => join(cluster.scratch, name);

let first: any;
let sum: string;

beforeAll(async () => {
  await cluster.api.patch('/v1/stores/local', { controlPlaneSchedule: null });
  await cluster.api.running('web', { ...TINY, disks: [{ name: 'data', sizeMiB: 8 }], labels: { backup: 'yes' } });
  sum = await sh(cluster, 'web', 'head -c 300000 /dev/urandom >/noise; md5sum </noise | cut -c1-32');
});

test('a backup is printed once its job has ended, and status says each risk once', async () => {
  first = await json('backup create web');
  expect(first).toMatchObject({ instance: 'web', store: 'local', state: 'done', verifiedAt: null });
  expect(await cluster.api.get('/v1/instances/web')).toMatchObject({ jobId: null });
  const status = await ok('status');
  expect(status).toContain('No backup plan covers web.');
  expect(status).toContain('same disk as the guests');
  expect(status.match(/has never been fetched/g)).toHaveLength(1);
  expect(await ok('instance show web')).toMatch(new RegExp(`Newest backup +${first.id} in local`));
  expect(await json(`backup verify ${first.id}`)).toMatchObject({ id: first.id, verifiedAt: expect.any(String) });
});

test('a file comes out byte for byte, and a failure leaves none behind', async () => {
  const folder = inScratch('out');
  mkdirSync(folder);
  const [piped, refusal] = await Promise.all([
    promisify(execFile)(DROVER, ['backup', 'get', first.id, '/noise', '--dir', cluster.dir], { encoding: 'buffer' }),
    fails(`backup get ${first.id} /nope -o`, join(folder, 'nope')),
  ]);
  expect(createHash('md5').update(piped.stdout).digest('hex')).toBe(sum);
  expect(refusal).toContain('/nope');
  expect(readdirSync(folder)).toEqual([]);
});

test('a store takes a key file that restic reads the same, and gets a copy', async () => {
  const [url, file] = [inScratch('vault'), inScratch('vault.key')];
  writeFileSync(file, Buffer.from('\ufeff pass wörd \r\n', 'utf16le'));
  const flags = `--url ${relative('.', url)} --key-file ${file} --control-plane-schedule none`;
  expect(await json(`store create vault ${flags}`)).toMatchObject({ url, controlPlaneSchedule: null });
  expect(await ok('store key vault')).toBe('pass wörd\n');
  expect(await ok('store copy local vault')).toBe('the backups in local are copied to vault\n');
  expect(await restic(RESTICS[0], { url, password: '' }, 'snapshots', '--password-file', file)).toContain('web');
  expect((await json('store scan vault')).items).toMatchObject([{ instance: 'web', store: 'vault', at: first.at }]);
  expect(await json('store check vault')).toMatchObject({ kind: 'check', state: 'done', project: null });
  expect(await cluster.api.get('/v1/stores/vault')).toMatchObject({ verifiedAt: expect.any(String) });
  expect(await ok('job list -A --subject vault')).toMatch(/check +vault +done/);
  expect(await cli('store delete vault --force')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--yes'),
  });
  await ok('store delete vault --force --yes');
  expect(existsSync(join(url, 'config'))).toBe(true);
});

(HAS_S3 ? test : test.skip)('a store in S3 takes its login and its server from the environment', async () => {
  const s3 = await startS3();
  try {
    const { endpoint, accessKeyId, secretAccessKey } = s3.login;
    const env = {
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_ENDPOINT_URL_S3: endpoint,
    };
    const args = ['store', 'create', 'far', '--url', `s3://${s3.bucket}/a`, '--dir', cluster.dir];
    const { status, stdout, stderr } = await drover(args, env).ended;
    expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining(endpoint) });
    expect(stdout + stderr).not.toContain(secretAccessKey);
    await cluster.api.delete('/v1/stores/far');
  } finally {
    await s3.stop();
  }
});

test('a plan is run and summed up, and fails if one of its backups does', async () => {
  const create = 'backup-plan create nightly --label backup=yes --zone Europe/Paris --keep daily=7,weekly=4 --schedule';
  expect(await ok(create, '0 2 1 1 *')).toMatch(/Covers +instances with backup=yes \(1 now\)/);
  expect(await ok('backup-plan run nightly')).toMatch(/web +done .*\n1 done/);
  expect(await ok('project set default --backups 2')).toMatch(/Backups +2 of 2/);
  // At the quota, a plan still makes a backup that takes the place of another.
  await ok('backup-plan set nightly --keep last=5');
  expect(await cli('backup-plan run nightly')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/may have 2 backups.*\n1 failed/),
  });
  await cluster.api.patch('/v1/projects/default', { quota: { backups: null } });
});

test('a restore leaves a volume, or with --instant a running instance', async () => {
  expect(await json(`backup restore ${first.id} --disk data --name old`)).toMatchObject({
    name: 'old',
    state: 'available',
  });
  expect(await json(`backup restore ${first.id} --name twin --instant`)).toMatchObject({
    name: 'twin',
    state: 'running',
  });
  expect(await fails(`backup restore ${first.id} --in-place`)).toContain('drover instance stop web');
});

test('--all skips what runs, brings back what is gone, and overwrites what is stopped', async () => {
  const { api } = cluster;
  expect(await json('backup create old')).toMatchObject({ volume: 'old', state: 'done' });
  await api.delete('/v1/volumes/old?purge=true');
  expect(await cli('backup restore --all')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/old +volume .* restore as new\n.* web +instance .* skip: it is running/),
  });
  await api.post('/v1/instances/web/stop', { force: true });
  await api.reaches('web', 'stopped');
  expect((await json('backup restore --all --yes --parallel 1')).items).toMatchObject([
    { name: 'old', way: 'new', result: 'restored' },
    { name: 'web', way: 'in-place', result: 'restored' },
  ]);
  expect(await ok('trash list')).toMatch(/web +restore/);
});

test('the backups of an instance that was renamed are listed by either name', async () => {
  await ok('instance rename web shop');
  const [now, then] = await Promise.all([json('backup list shop'), json('backup list web')]);
  expect(now.items).toContainEqual(expect.objectContaining({ id: first.id, instance: 'web' }));
  expect(then.items).toEqual(now.items);
});

test('a delete waits until the backup has left its store', async () => {
  const [{ id, snapshot }] = (await json('backup list old')).items;
  const path = join(cluster.dir, 'backups/snapshots', snapshot);
  expect(existsSync(path)).toBe(true);
  expect(await ok(`backup delete ${id}`)).toBe(`the backup ${id} is deleted\n`);
  expect(existsSync(path)).toBe(false);
});
