import { clearedCluster } from '../support/cluster';
import { SmallAgent } from '../support/small-agent';

const cluster = clearedCluster();

const showsCode = (name: string, state: string, reasonCode: string | null) =>
  cluster.api.shows(`/v1/instances/${name}`, { state, reasonCode });

test('an instance that finds no host says so by a code, and so does each host', async () => {
  const { api } = cluster;
  expect(await api.create('big', { memoryMiB: 1_000_000 })).toMatchObject({ reasonCode: 'waiting-for-scheduler' });
  await showsCode('big', 'pending', 'no-hosts');
  await SmallAgent.join(cluster, 'h1');
  await showsCode('big', 'pending', 'no-room');
  expect((await api.get('/v1/instances/big/explain')).hosts).toMatchObject([{ reasonCode: 'memory-short' }]);
  expect(await api.get('/v1/instances/big/why')).toMatchObject({ reasonCode: 'no-room' });
});

test("a failed start has its code in the events too, with the driver's own words", async () => {
  const { api } = cluster;
  const agent = await SmallAgent.join(cluster, 'h1');
  const before = await api.position();
  agent.onStart = { state: 'failed', reason: 'the guest powered itself off' };
  await api.create('web');
  await showsCode('web', 'held', 'start-failed');
  const events = (await api.events(before)).filter(({ subject }) => subject.startsWith('instance/'));
  expect(events.slice(0, 3).map(({ data }) => [data.reasonCode, data.reason])).toEqual([
    [null, null],
    ['waiting-to-start', 'waiting for h1 to start it'],
    ['start-failed', 'it could not start on h1: the guest powered itself off; trying again after 1 s'],
  ]);
});

test('a guest that powers off, crashes or is paused by its host is told apart by the code', async () => {
  const { api } = cluster;
  const agent = await SmallAgent.join(cluster, 'h1');
  for (const [name, report, state, code] of [
    ['off', 'exited', 'stopped', 'powered-off'],
    ['dead', 'failed', 'stopped', 'crashed'],
    ['full', 'paused', 'paused', 'paused-by-host'],
  ] as const) {
    const { run, reasonCode } = await api.running(name, { autostart: false });
    expect(reasonCode).toBeNull();
    agent.set(run, report, 'no space');
    await showsCode(name, state, code);
  }
});

test('a drain, a forecast and a silent host give codes', async () => {
  const { api } = cluster;
  const agent = await SmallAgent.join(cluster, 'h1');
  await api.running('web');
  expect((await api.post('/v1/forecast', { hosts: ['h1'] })).unprotected).toMatchObject([{ reasonCode: 'no-ha' }]);
  expect((await api.post('/v1/hosts/h1/drain')).drain.blocked).toMatchObject([{ reasonCode: 'migration-unsupported' }]);
  await api.patch('/v1/settings', { heartbeatMs: 100, hostTimeoutMs: 1000 });
  agent.silent = true;
  await showsCode('web', 'orphaned', 'host-silent');
  await api.post('/v1/hosts/h1/fence');
  await showsCode('web', 'stopped', 'host-fenced');
});

test('a group says by a code what keeps it from converging', async () => {
  await cluster.api.ok('PUT', '/v1/groups/app', { size: 1, template: { driver: 'sim' } });
  await cluster.api.shows('/v1/groups/app', {
    reasonCode: 'member-not-running',
    reason: 'app-1 is pending: no host is registered',
  });
});

test('a refusal that has a remedy gives its cause as a code with values', async () => {
  const { api } = cluster;
  await api.create('web');
  expect((await api.send('POST', '/v1/instances/web/suspend')).body).toMatchObject({
    code: 'wrong-state',
    detail: 'web is pending; to suspend it must be running or paused',
    reasonCode: 'wrong-state',
    reasonValues: { instance: 'web', state: 'pending', needed: ['running', 'paused'] },
  });
  const group = await api.send('PUT', '/v1/groups/app', { size: 1, template: { image: 'none' } });
  expect(group.body).toMatchObject({ field: 'template.image', reasonValues: { kind: 'image', ref: 'none' } });
});
