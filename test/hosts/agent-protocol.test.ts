import { clearedCluster, clustersPerTest } from '../support/cluster';
import { eventually } from '../support/eventually';
import { connectWith } from '../support/nats';
import { SmallAgent } from '../support/small-agent';

const cleared = clearedCluster();
/** For the tests that count dropped heartbeats from zero. */
const startCluster = clustersPerTest();

const QUICK = { heartbeatMs: 100, hostTimeoutMs: 1000 };

async function oneHost(settings: object = {}, cluster = cleared) {
  await cluster.api.patch('/v1/settings', settings);
  return { cluster, api: cluster.api, agent: await SmallAgent.join(cluster, 'h1') };
}

test('an agent that knows only the contract takes an instance through its whole life', async () => {
  const { api, agent } = await oneHost();
  agent.onStart = { state: 'starting' };
  const { id } = await api.create('web', { driver: 'qemu', image: 'tiny', cores: 2, userData: '#!/bin/sh' });
  const { run } = await api.reaches(id, 'starting');
  await eventually(() => expect(agent.orders.at(-1).runs).toEqual([{ run, instance: id, want: 'running' }]));
  expect(agent.started).toMatchObject([{ name: 'web', cores: 2, memoryMiB: 256, userData: '#!/bin/sh' }]);

  Object.assign(agent.runs.get(run)!, { state: 'running', addresses: ['10.0.2.15'] });
  expect(await api.reaches(id, 'running')).toMatchObject({ host: 'h1', addresses: ['10.0.2.15'], stale: false });
  expect(await api.get('/v1/hosts/h1')).toMatchObject({ state: 'up', usedCores: 2, usedMemoryMiB: 256 });

  await api.post('/v1/instances/web/stop');
  expect(await api.reaches(id, 'stopped')).toMatchObject({ host: null, run: null });
  expect(agent.deleted.size).toBe(0);

  agent.onStart = { state: 'running' };
  await api.post('/v1/instances/web/start');
  expect((await api.reaches(id, 'running')).run).not.toBe(run);
  await api.post('/v1/instances/web/restart');
  await api.reaches(id, 'running');
  await api.delete('/v1/instances/web');
  await api.reaches(id, 'destroyed');
  expect(agent.deleted.size).toBe(0);
  await api.delete(`/v1/trash/${id}`);

  await eventually(() => expect([...agent.deleted]).toEqual([agent.started[0].disks[0].id]));
  await eventually(() => expect(agent.orders.at(-1)).toMatchObject({ runs: [], purge: [] }));
  expect((await api.history(id)).join(' ')).toBe(
    'created placed launching running stopping stopped queued placed running stopping queued placed running destroying destroyed',
  );
  const position = await api.position();
  await agent.hearsOrders(10);
  expect(await api.position()).toBe(position);
});

test('such an agent pauses, suspends and resumes too, and is never asked to migrate', async () => {
  const { cluster, api, agent } = await oneHost();
  const { run } = await api.running('web');
  await SmallAgent.join(cluster, 'h2');
  expect((await api.send('POST', '/v1/instances/web/migrate')).body.detail).toBe(
    'the agent of h1 cannot migrate guests',
  );
  for (const [verb, want] of [
    ['pause', 'paused'],
    ['unpause', 'running'],
    ['suspend', 'suspended'],
  ]) {
    await api.post(`/v1/instances/web/${verb}`);
    await eventually(() => expect(agent.orders.at(-1).runs).toMatchObject([{ run, want }]));
    agent.set(run, want);
    await api.reaches('web', want);
  }
  await api.post('/v1/instances/web/resume');
  expect((await api.reaches('web', 'running')).run).not.toBe(run);
});

test('a silent host makes its instances stale, then orphaned, and they return with it', async () => {
  const { api, agent } = await oneHost({ heartbeatMs: 100, hostTimeoutMs: 3_600_000 });
  const kept = await api.running('kept');
  const lost = await api.running('lost', { autostart: false });

  agent.silent = true;
  await api.shows('/v1/instances/kept', { state: 'running', stale: true });
  await api.patch('/v1/settings', QUICK);
  expect((await api.reaches('kept', 'orphaned')).reason).toContain('h1 is silent');
  expect(await api.get('/v1/hosts/h1')).toMatchObject({ state: 'down', usedCores: 2 });
  expect((await api.get('/v1/cluster')).attention).toMatchObject([{ kind: 'host', name: 'h1' }]);

  agent.runs.delete(lost.run);
  agent.silent = false;
  await api.shows('/v1/instances/kept', { state: 'running', run: kept.run, stale: false });
  expect((await api.reaches('lost', 'stopped')).reason).toContain('its host no longer has it');
});

test('a host that answers the direct probe stays up, however many heartbeats are lost', async () => {
  const { api, agent } = await oneHost({ heartbeatMs: 100, hostTimeoutMs: 400 });
  let probes = 0;
  agent.nats.subscribe('drover.call.h1', {
    callback: (_error, message) => {
      probes += 1;
      message.respond(JSON.stringify(agent.heartbeat()));
    },
  });
  await agent.nats.flush();
  const position = await api.position();
  agent.silent = true;
  await eventually(() => expect(probes).toBeGreaterThanOrEqual(3));
  expect(await api.events(position)).toEqual([]);
});

describe('instances destroyed while their host is down wait for it, and then free its room', () => {
  test.each(['returns', 'is fenced'])('when it %s', async (ending) => {
    const { api, agent } = await oneHost(QUICK);
    const fill = async () => {
      const { items } = await api.create('vm', { count: 4, memoryMiB: 1024 });
      return Promise.all(items.map(({ id }) => api.reaches(id, 'running')));
    };
    const { used: unused } = await api.get('/v1/projects/default');
    const instances = await fill();
    agent.silent = true;
    await api.shows('/v1/hosts/h1', { state: 'down' });

    for (const { id } of instances) {
      const reason = expect.stringMatching(/h1 is silent; waiting for it to return or be fenced/);
      expect(await api.delete(`/v1/instances/${id}`)).toMatchObject({ state: 'destroying', reason });
    }
    expect(await api.get('/v1/hosts/h1')).toMatchObject({ usedCores: 4, usedMemoryMiB: 4096 });
    const quotaUsed = async () => (await api.get('/v1/projects/default')).used;
    expect(await quotaUsed()).toMatchObject({ instances: 4, cores: 4, memoryMiB: 4096 });

    if (ending === 'returns') agent.silent = false;
    else await api.post('/v1/hosts/h1/fence');
    for (const { id } of instances) await api.reaches(id, 'destroyed');
    expect(await api.get('/v1/hosts/h1')).toMatchObject({ usedCores: 0, usedMemoryMiB: 0 });
    expect(await quotaUsed()).toEqual({ ...unused, instances: 0, cores: 0, memoryMiB: 0 });

    agent.silent = false;
    await eventually(() => expect(agent.runs.size).toBe(0));
    await fill();
  });
});

test('an unknown run is adopted, but a run that has ended, or a second copy, is removed', async () => {
  const { cluster, api, agent } = await oneHost();
  const other = await SmallAgent.join(cluster, 'h2');
  agent.runs.set('r1', { run: 'r1', instance: 'i1', state: 'running' });
  await api.shows('/v1/instances/i1', { state: 'running', host: 'h1', run: 'r1', project: 'default', user: 'admin' });

  const position = await api.position();
  other.runs.set('r1', { run: 'r1', instance: 'i1', state: 'running' });
  await eventually(() => expect(other.runs.size).toBe(0));
  expect(await api.events(position)).toEqual([]);
  expect(agent.runs.get('r1')).toMatchObject({ state: 'running' });

  await api.delete('/v1/instances/i1');
  await eventually(() => expect(agent.runs.size).toBe(0));
  agent.runs.set('r1', { run: 'r1', instance: 'i1', state: 'running' });
  await eventually(() => expect(agent.runs.size).toBe(0));
  expect(await api.history('i1')).toEqual(['created', 'adopted', 'destroying', 'destroyed']);
});

test("an aborted migration's target that turns up later is removed, even though its instance has stopped", async () => {
  const cluster = await startCluster();
  const { api } = cluster;
  const [, target] = await Promise.all(
    ['h1', 'h2'].map((name) => SmallAgent.join(cluster, name, { features: ['migration'] })),
  );
  target.onStart = { state: 'starting' };
  await api.running('web', { host: 'h1' });
  await api.post('/v1/instances/web/migrate', { host: 'h2' });
  await eventually(() => expect(target.runs.size).toBe(1));
  const [lost] = target.runs.values();
  await api.post('/v1/instances/web/stop');
  await api.reaches('web', 'stopped');
  await eventually(() => expect(target.runs.size).toBe(0));

  target.runs.set(lost.run, { ...lost, state: 'starting' });
  await eventually(() => expect(target.runs.size).toBe(0));
  expect(await api.history('web')).not.toContain('adopted');
});

test('a start and a stop that hang are ended by their deadlines, and hold their room until then', async () => {
  const { api, agent } = await oneHost({ stopGraceMs: 200 });
  agent.endsOn = ['gone'];
  await api.running('deaf');
  await api.post('/v1/instances/deaf/stop');
  expect((await api.reaches('deaf', 'stopped')).reason).toBe('killed, as it ignored the power button');

  await api.patch('/v1/settings', { startTimeoutMs: 200 });
  agent.onStart = { state: 'starting' };
  agent.endsOn = [];
  await api.create('slow');
  await api.shows('/v1/instances/slow', {
    state: 'starting',
    reason: expect.stringContaining('did not start in time'),
  });
  expect(await api.get('/v1/hosts/h1')).toMatchObject({ usedCores: 1 });
  agent.endsOn = ['gone'];
  expect((await api.reaches('slow', 'held')).reason).toContain('did not start in time');
});

test('a host of the wrong version gets nothing, and is still cordoned when that clears', async () => {
  const { api, agent } = await oneHost();
  await api.post('/v1/hosts/h1/cordon');
  agent.profile = { version: '7.0.0' };
  await api.shows('/v1/hosts/h1', { state: 'version-mismatch', cordoned: true });
  await api.create('web');
  expect((await api.get('/v1/instances/web')).reason).toBe('no host fits. h1: not up (version-mismatch), cordoned');

  agent.profile = {};
  await api.shows('/v1/hosts/h1', { state: 'up', cordoned: true });
  await api.post('/v1/hosts/h1/uncordon');
  await api.reaches('web', 'running');
});

test('a host is removed only when empty or by force, and leaves no trace', async () => {
  const { cluster, api, agent } = await oneHost(QUICK, await startCluster());
  await api.running('web');
  expect((await api.send('DELETE', '/v1/hosts/h1')).body).toMatchObject({ status: 409, code: 'in-use' });

  await api.delete('/v1/hosts/h1?force=true');
  expect(await api.get('/v1/instances/web')).toMatchObject({ state: 'stopped', reason: 'its host h1 was removed' });
  await eventually(() => expect(agent.nats.isClosed()).toBe(true));
  expect((await api.get('/v1/hosts')).items).toEqual([]);

  const next = await SmallAgent.join(cluster, 'h2');
  next.silent = true;
  await api.shows('/v1/hosts/h2', { state: 'down' });
});

test('bad heartbeats are dropped and counted, late ones are ignored, and none is answered on its reply subject', async () => {
  const { cluster, api, agent } = await oneHost({ hostTimeoutMs: 3_600_000 }, await startCluster());
  const oldBoot = agent.heartbeat();
  agent.boot = 'second' as typeof agent.boot;
  await agent.hearsOrders();
  const position = await api.position();
  const spy = await connectWith(cluster.file.nats);
  cluster.onRemove(() => spy.close());
  const replies: unknown[] = [];
  spy.subscribe('drover.orders.reply', { callback: (_error, message) => void replies.push(message) });
  await spy.flush();

  const malformed = [
    '',
    'not json',
    'null',
    '[]',
    { ...agent.heartbeat(), cores: 'many' },
    { pattern: 'x', data: {}, id: '1' },
  ];
  for (const message of malformed) agent.publish(message);
  spy.publish('drover.heartbeat.nobody', JSON.stringify(agent.heartbeat()));
  agent.publish({ ...oldBoot, seq: 1e6, cores: 1 });
  agent.publish({ ...agent.heartbeat(), seq: 1, cores: 1 });
  const enveloped = { ...agent.heartbeat(), id: '1', pattern: 'drover.heartbeat.>', data: {} };
  agent.nats.publish('drover.heartbeat.h1', JSON.stringify(enveloped), { reply: 'drover.orders.reply' });

  await api.shows('/v1/cluster', { droppedHeartbeats: { malformed: malformed.length, unregistered: 1 } });
  await agent.hearsOrders();
  expect((await api.events(position)).filter(({ data }) => data.name === 'h1')).toEqual([]);
  expect(replies).toEqual([]);
});

test('a reason that Postgres could not store is mended, not fatal', async () => {
  const { api, agent } = await oneHost();
  const { run } = await api.running('web', { autostart: false });
  agent.set(run, 'failed', 'nul \0 and half \ud83d');
  expect((await api.reaches('web', 'stopped')).reason).toBe('it failed on h1: nul \uFFFD and half \uFFFD');
});
