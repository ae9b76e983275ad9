// Backups and restores of real guests, through a real `drover up`. The tests follow on from each other.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Api } from '../support/api';
import { accessTo, backUp, endOf, jobAt, restore } from '../support/backups';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { sh, TINY } from '../support/guests';
import { restic, resticBytes, RESTICS } from '../support/restic';
import { HAS_S3, startS3 } from '../support/s3';

const cluster = sharedCluster(['--hosts', '2']);
const DATA = '/dev/disk/by-id/virtio-data';
const MIB = 2 ** 20;

let first: any;
let second: any;

const scribble = (at: number) =>
  sh(cluster, 'web', `dd if=/dev/urandom of=${DATA} bs=1M seek=${at} count=1 conv=fsync iflag=fullblock status=none`);
const sumIn = (name: string) => sh(cluster, name, `md5sum <${DATA} | cut -c1-32`);
const concerns = async () =>
  (await cluster.api.get('/v1/cluster')).attention.map(({ detail }: any) => detail).join('\n');

async function sumOf({ snapshot, store }: any): Promise<string> {
  const disk = await resticBytes(RESTICS[0], await accessTo(cluster.api, store), 'dump', snapshot, '/data.raw');
  return createHash('md5').update(disk).digest('hex');
}

async function act(name: string, verb: string, state: string, body: object = {}): Promise<any> {
  await cluster.api.post(`/v1/instances/${name}/${verb}`, body);
  return cluster.api.reaches(name, state);
}

beforeAll(async () => {
  await cluster.api.running('web', { ...TINY, disks: [{ name: 'data', sizeMiB: 16 }], labels: { backup: 'yes' } });
  await sh(cluster, 'web', 'echo one >/note');
});

test('a fresh cluster backs up a running guest with no set-up, and says what is at risk', async () => {
  const { api } = cluster;
  await scribble(0);
  first = await backUp(api, { instance: 'web' });
  expect(first).toMatchObject({ instance: 'web', store: 'local', consistency: 'quiesced', sizeBytes: 528 * MIB });
  expect(await concerns()).toContain('drover store key local');
  expect((await api.get('/v1/cluster')).backups).toMatchObject({
    uncovered: [{ name: 'web', project: 'default' }],
    warnings: [{ detail: expect.stringContaining('key') }, { detail: expect.stringContaining('same disk') }],
  });
  expect(await sumOf(first)).toBe(await sumIn('web'));
  expect(await concerns()).toBe('');
  const { password } = await accessTo(api, 'local');
  expect(JSON.stringify(await api.events())).not.toContain(password);
  expect(readFileSync(join(cluster.dir, 'logs/drover.log'), 'utf8')).not.toContain(password);
});

test('the next reads just what has changed, also after a stop, a start and a migration', async () => {
  await scribble(3);
  await sh(cluster, 'web', 'echo two >/note');
  await act('web', 'stop', 'stopped');
  await act('web', 'start', 'running');
  await scribble(5);
  const { host } = await cluster.api.get('/v1/instances/web');
  await cluster.api.post('/v1/instances/web/migrate', {});
  await cluster.api.shows('/v1/instances/web', { state: 'running', host: host === 'local-1' ? 'local-2' : 'local-1' });
  await scribble(7);
  second = await backUp(cluster.api, { instance: 'web' });
  expect(second.readBytes).toBeLessThan(first.readBytes / 2);
  expect(await sumOf(second)).toBe(await sumIn('web'));
});

test('an instant restore runs at once, as a clone, and ends up whole', async () => {
  const { api } = cluster;
  const { jobId } = await api.post(`/v1/backups/${first.id}/restore`, { name: 'twin', instant: true });
  const twin = await api.reaches('twin', 'running');
  expect(twin.uuid).not.toBe((await api.get('/v1/instances/web')).uuid);
  expect(await sh(cluster, 'twin', 'cat /note')).toBe('one');
  expect(await endOf(api, jobId)).toMatchObject({ kind: 'instant-restore', state: 'done' });
  expect(await sumOf(await backUp(api, { volume: 'twin.data' }))).toBe(await sumOf(first));
  await api.delete('/v1/instances/twin?purge=true');
});

test('one file is read from a backup', async () => {
  const get = (path: string) => cluster.api.send('GET', `/v1/backups/${second.id}/file?path=${path}`);
  expect(await get('/note')).toMatchObject({ status: 200, body: 'two\n' });
  expect(await get('/nothing')).toMatchObject({ status: 404, body: { detail: expect.stringContaining('/nothing') } });
});

test('a restore in place puts back the disks, and what it overwrites is in the trash', async () => {
  const { api } = cluster;
  await act('web', 'stop', 'stopped', { force: true });
  await restore(api, first.id, { inPlace: true });
  await act('web', 'start', 'running');
  expect([await sh(cluster, 'web', 'cat /note'), await sumIn('web')]).toEqual(['one', await sumOf(first)]);
  expect((await api.get('/v1/trash')).items).toMatchObject([{ kind: 'restore', name: 'web' }]);
});

test('one disk comes back as a volume, for a member of its project and of no other', async () => {
  const { api } = cluster;
  await api.post('/v1/projects', { name: 'lab' });
  await api.post('/v1/users', { name: 'ann' });
  const memberOf = async (project: string) =>
    new Api(api.url, (await api.post('/v1/tokens', { user: 'ann', role: 'member', project })).token);
  const [own, other] = [await memberOf('default'), await memberOf('lab')];
  for (const path of ['restore', 'verify'])
    expect((await other.send('POST', `/v1/backups/${second.id}/${path}`, {})).status).toBe(404);
  expect((await other.send('GET', `/v1/backups/${second.id}/file?path=/note`)).status).toBe(404);
  expect([(await other.get('/v1/backups')).items, (await other.get('/v1/stores/local')).url]).toEqual([[], null]);
  await restore(own, second.id, { disk: 'data', name: 'old' });
  const copy = await backUp(own, { volume: 'old' });
  const disk = await resticBytes(RESTICS[0], await accessTo(api, 'local'), 'dump', copy.snapshot, '/volume.raw');
  expect(createHash('md5').update(disk).digest('hex')).toBe(await sumOf(second));
  await own.delete('/v1/volumes/old?purge=true');
});

(HAS_S3 ? test : test.skip)(
  'a plan backs up, copies off-site to S3, boots its backup, and keeps what it should',
  async () => {
    const { api } = cluster;
    const s3 = await startS3();
    cluster.onRemove(() => s3.stop());
    const { endpoint, accessKeyId, secretAccessKey } = s3.login;
    const store = { name: 'offsite', url: `s3://${s3.bucket}/drover`, endpoint, key: 'a phrase' };
    const refused = await api.send('POST', '/v1/stores', {
      ...store,
      login: { accessKeyId, secretAccessKey: 'wrong' },
    });
    expect(refused).toMatchObject({ status: 409 });
    await api.post('/v1/stores', { ...store, login: { accessKeyId, secretAccessKey } });
    const plan = { name: 'nightly', labels: { backup: 'yes' }, schedule: '0 2 29 2 *', keep: { last: 1 } };
    await api.post('/v1/backup-plans', { ...plan, copyTo: 'offsite' });
    for (const bootTest of [false, true]) {
      await api.patch('/v1/backup-plans/nightly', { bootTest });
      await api.post('/v1/backup-plans/nightly/run', {});
      await api.shows('/v1/jobs?state=queued,running', { items: [] });
    }
    const { items } = await api.get('/v1/backups?plan=nightly');
    expect(items).toMatchObject([
      { store: 'local', state: 'done', bootTest: { error: null } },
      { store: 'offsite', state: 'done', at: items[0].at },
    ]);
    const offsite = { url: store.url, password: store.key, s3: s3.login };
    expect(JSON.parse(await restic(RESTICS[0], offsite, 'snapshots', '--json'))).toMatchObject([
      { id: items[1].snapshot },
    ]);
    expect(await api.get('/v1/cluster')).toMatchObject({ attention: [], backups: { uncoveredCount: 0 } });
    await api.shows('/v1/instances', { items: [{ name: 'web' }] });
  },
);

test('a flipped byte is found and repaired, and the next backup is whole', async () => {
  const { api } = cluster;
  const access = await accessTo(api, 'local');
  const packs = () =>
    readdirSync(join(access.url, 'data'), { recursive: true }).map((file) => join(access.url, 'data', String(file)));
  const before = packs();
  await scribble(9);
  const hit = await backUp(api, { volume: 'web.data' });
  const pack = packs().find((file) => !before.includes(file) && statSync(file).size > MIB)!;
  const bytes = readFileSync(pack);
  bytes[MIB / 2] ^= 1;
  writeFileSync(pack, bytes);
  expect(await jobAt(api, `/v1/backups/${hit.id}/verify`)).toMatchObject({
    state: 'failed',
    reason: expect.stringContaining(`It affects the backups ${hit.id} (web.data)`),
  });
  expect(await concerns()).toContain(`its backup ${hit.id} in local is damaged`);
  await eventually(async () =>
    expect((await api.get('/v1/jobs')).items.at(-1)).toMatchObject({ kind: 'repair', state: 'done' }),
  );
  expect(await sumOf(await backUp(api, { instance: 'web' }))).toBe(await sumIn('web'));
  expect(await jobAt(api, `/v1/backups/${hit.id}/verify`)).toMatchObject({ state: 'done' });
  expect(await api.get(`/v1/backups/${hit.id}`)).toMatchObject({ state: 'done', verifiedAt: expect.any(String) });
  expect(await jobAt(api, '/v1/stores/local/check')).toMatchObject({ state: 'done' });
  for (const program of RESTICS) await restic(program, access, 'check', '--read-data');
});
