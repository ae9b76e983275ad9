// Volumes, clones, moves and the trash, with real guests and agents. The tests follow on from each other.
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, RealHost, sh, TINY } from '../support/guests';
import { Program } from '../support/program';

const cluster = sharedCluster();
const DATA = '/dev/disk/by-id/virtio-data';

let hosts: RealHost[];
const fast = join(cluster.scratch, 'fast');

const write = (name: string, text: string) =>
  sh(cluster, name, `echo ${text} >/note; echo ${text} | dd of=${DATA} conv=fsync status=none; sync`);
const read = (name: string) =>
  eventually(() => sh(cluster, name, `echo 3 >/proc/sys/vm/drop_caches; cat /note; head -n 1 ${DATA}`));
const disksIn = (dir: string) => readdirSync(join(dir, 'disks'));

async function act(name: string, verb: string, state: string, body: object = {}): Promise<any> {
  await cluster.api.post(`/v1/instances/${name}/${verb}`, body);
  return cluster.api.reaches(name, state);
}

const ending = (job: string) => cluster.api.get(`/v1/jobs/${job}?wait=done&timeout=120`);

beforeAll(async () => {
  mkdirSync(fast);
  hosts = [await RealHost.join(cluster, 'a'), await RealHost.join(cluster, 'b')];
  await cluster.api.post('/v1/pools', { name: 'fast', shared: true, options: { path: fast } });
  await cluster.api.running('db', { ...TINY, host: 'a' });
  await cluster.api.patch('/v1/instances/db', { host: null });
});

test('a volume is attached to a running guest, and grows in it', async () => {
  const { api } = cluster;
  await bootOf(cluster, 'db');
  await api.post('/v1/volumes', { name: 'data', sizeMiB: 8 });
  expect(await api.post('/v1/volumes/data/attach', { instance: 'db' })).toMatchObject({
    state: 'attached',
    instance: 'db',
    host: 'a',
  });
  await eventually(() => sh(cluster, 'db', `test -b ${DATA}`));
  await write('db', 'one');
  expect(await api.patch('/v1/volumes/data', { sizeMiB: 16 })).toMatchObject({ sizeMiB: 16 });
  await eventually(async () =>
    expect(await sh(cluster, 'db', `blockdev --getsize64 ${DATA}`)).toBe(String(16 * 2 ** 20)),
  );
});

test('it moves to another pool under the guest, even if the agent is killed meanwhile', async () => {
  const { api } = cluster;
  const boot = await bootOf(cluster, 'db');
  await api.shows('/v1/pools/fast', { byHost: [{ fault: null }, { fault: null }] });
  const { job } = await api.post('/v1/volumes/data/move', { pool: 'fast' });
  await hosts[0].agent.stop('SIGKILL');
  await hosts[0].start();
  expect(await ending(job)).toMatchObject({ kind: 'move', subject: 'data', state: 'done' });
  expect(await api.get('/v1/volumes/data')).toMatchObject({ pool: 'fast', host: null });
  expect([await read('db'), await bootOf(cluster, 'db')]).toEqual(['one\none', boot]);
  await eventually(() => expect(disksIn(hosts[0].dir).filter((file) => !file.includes('-root.'))).toEqual([]));
});

test('snapshots go along in a migration, and one with memory carries on from its instant', async () => {
  const { api } = cluster;
  const boot = await bootOf(cluster, 'db');
  expect(await api.post('/v1/instances/db/snapshots', { name: 'good', memory: true })).toMatchObject({
    memory: true,
    sizeMiB: expect.any(Number),
  });
  await write('db', 'two');
  expect(await act('db', 'migrate', 'running')).toMatchObject({ host: 'b', reason: null });
  expect(await read('db')).toBe('two\ntwo');
  await eventually(() => expect(disksIn(hosts[0].dir)).toEqual([]));

  await act('db', 'stop', 'stopped', { force: true });
  expect(await api.post('/v1/instances/db/snapshots/good/revert', {})).toMatchObject({ state: 'suspended' });
  await act('db', 'resume', 'running');
  expect([await read('db'), await bootOf(cluster, 'db')]).toEqual(['one\none', boot]);
  expect((await api.get('/v1/trash')).items).toMatchObject([{ kind: 'revert', name: 'db' }]);
});

test('a drain moves a suspended guest and the trash, and leaves the host empty', async () => {
  const { api } = cluster;
  await act('db', 'suspend', 'suspended');
  await api.post('/v1/hosts/b/drain', {});
  await api.shows('/v1/hosts/b', { drain: { state: 'drained', disksLeft: 0 } });
  await eventually(() => expect(disksIn(hosts[1].dir)).toEqual([]));
  await api.post('/v1/hosts/b/uncordon', {});
  expect(await act('db', 'resume', 'running')).toMatchObject({ host: 'a' });
  expect(await read('db')).toBe('one\none');
});

test('a clone of a running guest outlives its source, and what the revert overwrote comes back', async () => {
  const { api } = cluster;
  await write('db', 'three');
  expect(await api.post('/v1/instances/db/clone', { name: 'twin' })).toMatchObject({
    name: 'twin',
    state: 'stopped',
    job: null,
  });
  await api.reaches((await api.delete('/v1/instances/db?purge=true')).id, 'destroyed');
  expect(await api.get('/v1/volumes/data')).toMatchObject({ instance: null });
  await api.post('/v1/trash/db/restore', { name: 'before' });
  await Promise.all(['twin', 'before'].map((name) => act(name, 'start', 'running')));
  expect([await read('twin'), await read('before')]).toEqual(['three\nthree', 'two\ntwo']);
  await api.delete('/v1/instances/before?purge=true');
});

test('a destroyed guest comes back from the trash as itself, and gives up a volume while it runs', async () => {
  const { api } = cluster;
  const { id, uuid } = await api.delete('/v1/instances/twin');
  await api.reaches(id, 'destroyed');
  expect(await api.post(`/v1/trash/${id}/restore`, {})).toMatchObject({ name: 'twin', uuid, state: 'stopped' });
  await act('twin', 'start', 'running');
  expect(await read('twin')).toBe('three\nthree');
  expect(await api.post('/v1/volumes/twin.data/detach', {})).toMatchObject({ state: 'available', keep: true });
  await eventually(() => sh(cluster, 'twin', `test ! -e ${DATA}`));
  await api.reaches((await api.delete('/v1/instances/twin?purge=true')).id, 'destroyed');
});

test('a disk that nothing owns is listed and taken in, and at the end no file is left', async () => {
  const { api } = cluster;
  const { stdout } = await new Program(['qemu-img', 'create', '-f', 'qcow2', join(fast, 'disks', 'stray.qcow2'), '3M'])
    .ended;
  expect(stdout).toContain('stray');
  expect((await api.get('/v1/pools/fast/unowned')).items).toMatchObject([{ disk: 'stray', sizeMiB: 3 }]);
  await api.post('/v1/pools/fast/adopt', { disk: 'stray', name: 'found' });
  await eventually(async () => expect((await api.get('/v1/jobs?state=running,queued')).items).toEqual([]));
  for (const { id } of (await api.get('/v1/volumes')).items) await eventually(() => api.delete(`/v1/volumes/${id}`));
  expect((await api.delete('/v1/trash')).items).toHaveLength(3);
  await eventually(() => expect([fast, ...hosts.map(({ dir }) => dir)].flatMap(disksIn)).toEqual([]));
  expect((await cluster.cli('admin', 'verify')).status).toBe(0);
});
