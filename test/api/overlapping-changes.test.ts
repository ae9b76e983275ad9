import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { ROOT } from '../support/program';

const cluster = sharedCluster(['--sim-hosts', '1']);
const MERGE = { 'content-type': 'application/merge-patch+json' };

describe('changes at the same time', () => {
  const keys = [...'abcdefgh'];

  test.each([
    ['instance', 'web'],
    ['host', 'sim-1'],
  ])('to the labels of one %s all survive', async (noun, name) => {
    const { api } = cluster;
    if (noun === 'instance') await api.running(name);
    await api.patch(`/v1/${noun}s/${name}`, { labels: { old: '1', kept: '1' } });
    const edits = [...keys.map((key) => `--label ${key}=1`), '--unlabel old'];
    await Promise.all(edits.map((edit) => cliOf(cluster).ok(`${noun} set ${name} ${edit}`)));
    const expected = Object.fromEntries([...keys, 'kept'].map((key) => [key, '1']));
    expect((await api.get(`/v1/${noun}s/${name}`)).labels).toEqual(expected);
  });

  test('to several prices all survive', async () => {
    const edits = ['currency=EUR', 'coreHour=0.5', 'memoryGiBHour=0.25'];
    await Promise.all(edits.map((edit) => cliOf(cluster).ok(`settings set ${edit}`)));
    const { prices } = await cluster.api.get('/v1/settings');
    expect(prices).toEqual({ currency: 'EUR', coreHour: '0.5', memoryGiBHour: '0.25' });
  });
});

test('a merge patch keeps the labels that it does not name, and plain JSON gives the whole set', async () => {
  const { api } = cluster;
  await api.create('tagged', { labels: { a: '1', b: '1' } });
  const patch = async (labels: unknown, headers = {}) =>
    (await api.send('PATCH', '/v1/instances/tagged', { labels }, headers)).body;
  expect((await patch({ b: null, c: '1' }, MERGE)).labels).toEqual({ a: '1', c: '1' });
  const many = Object.fromEntries(Array.from({ length: 63 }, (_, n) => [`k${n}`, '']));
  expect((await patch(many, MERGE)).detail).toBe('labels: that would make 65, and the most is 64');
  expect((await patch({ d: '1' })).labels).toEqual({ d: '1' });
  expect((await patch(null, MERGE)).labels).toEqual({});
  expect((await api.send('POST', '/v1/instances', { name: 'x', driver: 'sim', labels: { a: null } })).status).toBe(400);
});

describe('If-Match', () => {
  const etagAt = async (path: string) => (await cluster.api.send('GET', path)).headers.get('etag')!;
  const group = (size: number) => ({ size, template: { driver: 'sim' } });

  beforeAll(async () => {
    const { api } = cluster;
    await api.running('vm');
    await api.post('/v1/projects', { name: 'lab' });
    await api.post('/v1/users', { name: 'ann' });
    await api.post('/v1/networks', { name: 'nat', kind: 'user' });
    await api.ok('PUT', '/v1/groups/idle', group(0));
    await cliOf(cluster).ok('charm upload', join(ROOT, 'examples', 'charms', 'logger'));
    await api.post('/v1/services', { name: 'logs', charm: 'logger' });
  });

  test.each<[string, string, object]>([
    ['PATCH', '/v1/instances/vm', { protected: true }],
    ['PATCH', '/v1/hosts/sim-1', { cpuPool: 'x' }],
    ['PATCH', '/v1/projects/lab', { quota: { cores: 1 } }],
    ['PATCH', '/v1/users/ann', { description: 'x' }],
    ['PATCH', '/v1/networks/nat', { projects: ['lab'] }],
    ['PATCH', '/v1/images/tiny', { description: 'x' }],
    ['PATCH', '/v1/services/logs', { exposed: true }],
    ['PATCH', '/v1/settings', { placement: 'pack' }],
    ['PUT', '/v1/groups/idle', { ...group(0), update: { maxUnavailable: 2 } }],
  ])('lets one of those through that %s %s as they read it', async (method, path, body) => {
    const read = await etagAt(path);
    const send = () => cluster.api.send(method, path, body, { 'if-match': read });
    const answers = (await Promise.all([send(), send(), send()])).sort((a, b) => a.status - b.status);
    expect(answers.map(({ status, body }) => body.code ?? status)).toEqual([200, 'stale', 'stale']);
    expect(answers[1].status).toBe(412);
    expect(answers[0].headers.get('etag')).not.toBe(read);
  });

  test('guards actions and deletion, and a namesake has another tag', async () => {
    const { api } = cluster;
    const path = '/v1/instances/twice';
    await api.running('twice');
    const former = await etagAt(path);
    await api.reaches((await api.delete(path)).id, 'destroyed');
    await api.create('twice');
    const present = await etagAt(`${path}?wait=running`);
    expect((await api.send('POST', `${path}/stop`, {}, { 'if-match': former })).status).toBe(412);
    expect((await api.send('DELETE', path, undefined, { 'if-match': former })).status).toBe(412);
    expect((await api.send('DELETE', path, undefined, { 'if-match': 'bare' })).body.field).toBe('If-Match');
    const headers = { 'if-match': `${former}, ${present}`, 'idempotency-key': 'k' };
    expect((await api.send('DELETE', path, undefined, headers)).status).toBe(200);
    expect((await api.send('DELETE', path, undefined, headers)).status).toBe(200);
  });

  test('with * makes nothing that is not there', async () => {
    expect((await cluster.api.send('PUT', '/v1/groups/none', group(0), { 'if-match': '*' })).status).toBe(412);
    expect((await cluster.api.send('PUT', '/v1/groups/idle', group(0), { 'if-match': '*' })).status).toBe(200);
  });

  test('has no tag for what the caller may not see, or for the past', async () => {
    const { api } = cluster;
    await api.post('/v1/networks', { name: 'hidden', kind: 'user', projects: ['default'] });
    const { token } = await api.post('/v1/tokens', { user: 'ann', role: 'member', project: 'lab' });
    for (const path of ['/v1/networks/hidden', '/v1/instances/vm']) {
      const { status, headers } = await api.send('GET', path, undefined, { authorization: `Bearer ${token}` });
      expect([status, headers.get('etag')]).toEqual([404, null]);
    }
    expect(await etagAt(`/v1/instances/vm?at=${await api.position()}`)).toBeNull();
    expect(await etagAt('/v1/charms/logger')).toMatch(/^".+"$/);
  });
});
