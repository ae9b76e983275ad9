// The control plane's side of failover, against hosts that speak the plain protocol. Each test brings its own hosts.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { fencesAfter, logged, markOn } from '../support/fences';
import { SmallAgent } from '../support/small-agent';

const SETTINGS = { heartbeatMs: 100, hostTimeoutMs: 3000, leaseMs: 1000, failover: true };
/** The lease and its margin. */
const FENCE_WAIT_MS = 1500;
const FEATURES = ['shared-storage', 'fencing', 'migration'];

/** Only the hosts whose names begin with `wired` have a switch. */
const POWER_OFF = `#!/bin/sh
echo "$# $1" >>"$0.calls"
case $1 in wired*) exit 0 ;; *) exit 1 ;; esac
`;

const cluster = new TestCluster();
const powerOff = join(cluster.scratch, 'power off');
const agents: SmallAgent[] = [];
let began: number;

async function addHost(name: string, profile: object = {}, options: object = {}): Promise<SmallAgent> {
  const agent = await SmallAgent.join(cluster, name, { features: FEATURES, ...profile }, options);
  agents.push(agent);
  return agent;
}

const guarded = (name: string, request: object = {}) => cluster.api.running(name, { ha: true, ...request });
const runsOn = (name: string, host: string) => cluster.api.shows(`/v1/instances/${name}`, { state: 'running', host });
const hostShows = (name: string, fields: object) => cluster.api.shows(`/v1/hosts/${name}`, fields);
const fences = () => fencesAfter(cluster, began);
const startedOn = (agent: SmallAgent): string[] => agent.started.map(({ name }) => name);

/** A fence that had begun in spite of the reason would have come by the end of this. */
async function expectSpared(hosts: string[], reason: string): Promise<void> {
  const spared = { state: 'down', fence: `not fenced: ${reason}` };
  for (const host of hosts) await hostShows(host, spared);
  await sleep(FENCE_WAIT_MS + 500);
  for (const host of hosts) {
    expect(await cluster.api.get(`/v1/hosts/${host}`)).toMatchObject(spared);
    expect(await markOn(cluster, host)).toBe(0);
  }
}

async function printed(...args: string[]): Promise<string> {
  const outcome = await cluster.cli(...args);
  expect(outcome).toMatchObject({ status: 0, stderr: '' });
  return outcome.stdout;
}

beforeAll(async () => {
  writeFileSync(powerOff, POWER_OFF, { mode: 0o700 });
  await cluster.start({}, ['--power-off-command', powerOff]);
  await eventually(async () => expect(await logged(cluster, 'cluster.storage-claimed', 0)).toHaveLength(1));
});

beforeEach(async () => {
  await cluster.api.patch('/v1/settings', SETTINGS);
  writeFileSync(`${powerOff}.calls`, '');
  began = await cluster.api.position();
});

afterEach(async () => {
  await cluster.api.post('/v1/bulk/destroy', { name: '*' });
  for (const agent of agents.splice(0)) {
    await agent.close();
    await cluster.api.delete(`/v1/hosts/${agent.name}?force=true`);
  }
  await cluster.api.shows('/v1/instances', { items: [] });
});

afterAll(() => cluster.remove());

describe('leases', () => {
  test('a lease names a heartbeat of the host, and none is granted on one that Postgres has not vouched for', async () => {
    const [agent, plain] = [await addHost('a'), await addHost('plain', { features: [] })];
    const { id } = await cluster.api.get('/v1/hosts/a');
    const storage = readFileSync(join(cluster.dir, 'shared', 'fencing', 'storage-id'), 'utf8').trim();
    const grantedAfter = (seq: number) => eventually(() => expect(agent.orders.at(-1).lease.seq).toBeGreaterThan(seq));
    await grantedAfter(agent.seq);
    const { lease, slot } = agent.orders.at(-1);
    expect(lease).toEqual({ boot: agent.boot, seq: expect.any(Number), epoch: 1, ms: 1000 });
    expect(lease.seq).toBeLessThanOrEqual(agent.seq);
    expect(slot).toEqual({ storage, host: id, leaseMs: 1000 });
    await plain.hearsOrders();
    expect(plain.orders.filter((orders) => 'lease' in orders || 'slot' in orders)).toEqual([]);

    await cluster.signal('postgres', 'SIGSTOP');
    const { seq } = agent;
    try {
      await agent.hearsOrders();
      expect(agent.orders.filter((orders) => orders.lease?.seq > seq)).toEqual([]);
    } finally {
      await cluster.signal('postgres', 'SIGCONT');
    }
    await grantedAfter(agent.seq);
  });

  test('a fence waits out the lease, ends only leased runs, and leaves the host no lease until they are gone', async () => {
    const { api } = cluster;
    const a = await addHost('a');
    const [db, plain] = [await guarded('db'), await api.running('plain')];
    const b = await addHost('b');
    a.silent = true;
    expect((await runsOn('db', 'b')).run).not.toBe(db.run);
    expect(await api.get('/v1/instances/plain')).toMatchObject({ state: 'orphaned', host: 'a' });
    expect([await fences(), await markOn(cluster, 'a')]).toEqual([['a by lease'], 1]);
    const [[down], [fenced]] = await Promise.all(['down', 'fenced'].map((to) => logged(cluster, `host.${to}`, began)));
    expect(Date.parse(fenced.time) - Date.parse(down.time)).toBeGreaterThanOrEqual(FENCE_WAIT_MS);
    expect(readFileSync(`${powerOff}.calls`, 'utf8')).toBe('1 a\n');

    a.orders.length = 0;
    a.endsOn = [];
    a.silent = false;
    await api.shows('/v1/instances/plain', { state: 'running', run: plain.run });
    await eventually(() =>
      expect(a.orders.at(-1).runs).toContainEqual(expect.objectContaining({ run: db.run, want: 'gone' })),
    );
    await a.hearsOrders(5);
    expect(a.orders.filter((orders) => 'lease' in orders)).toEqual([]);

    a.endsOn = ['gone'];
    await eventually(() => expect(a.orders.at(-1).lease).toMatchObject({ epoch: 2 }));
    expect([startedOn(a), startedOn(b)]).toEqual([['db', 'plain'], ['db']]);
  });
});

describe('with room elsewhere for one of two, the higher priority goes, and the other follows once', () => {
  test.each(['a host is added', 'the dead host returns'])('when %s', async (ending) => {
    const { api } = cluster;
    const a = await addHost('a');
    await guarded('low', { priority: 1, memoryMiB: 1024 });
    await guarded('high', { priority: 9, memoryMiB: 1024 });
    const b = await addHost('b', { memoryMiB: 1024 });
    a.silent = true;
    await runsOn('high', 'b');
    expect(await api.get('/v1/instances/low')).toMatchObject({
      state: 'broken',
      host: null,
      reason: expect.stringContaining('b: too little memory (needs 1024 MiB, has 0 MiB free)'),
    });

    const position = await api.position();
    a.runs.clear();
    a.started.length = 0;
    a.silent = ending === 'a host is added';
    const refuge = a.silent ? await addHost('c') : a;
    await runsOn('low', refuge.name);
    await refuge.hearsOrders();
    expect([startedOn(b), startedOn(refuge)]).toEqual([['high'], ['low']]);
    expect(await logged(cluster, 'instance.placed', position)).toHaveLength(1);
  });
});

test('a host whose guests have nowhere to go is spared; its fence ends those destroyed meanwhile', async () => {
  const { api } = cluster;
  const fill = async () => {
    const { items } = await api.create('vm', { ha: true, count: 3, memoryMiB: 1024 });
    return Promise.all(items.map(({ id }) => api.reaches(id, 'running')));
  };
  const a = await addHost('a');
  const doomed = await fill();
  await guarded('kept', { memoryMiB: 1024 });
  a.silent = true;
  await expectSpared(['a'], 'none of its ha guests has anywhere to go');
  for (const { id } of doomed) {
    const reason = expect.stringContaining('waiting for it to return or be fenced');
    expect(await api.delete(`/v1/instances/${id}`)).toMatchObject({ state: 'destroying', reason });
  }

  const b = await addHost('b', { memoryMiB: 1024 });
  for (const { id } of doomed) await api.reaches(id, 'destroyed');
  await runsOn('kept', 'b');
  expect(await api.get('/v1/hosts/a')).toMatchObject({ state: 'fenced', usedCores: 0, usedMemoryMiB: 0 });
  expect([await fences(), startedOn(b)]).toEqual([['a by lease'], ['kept']]);

  a.silent = false;
  expect((await fill()).map(({ host }) => host)).toEqual(['a', 'a', 'a']);
});

describe('a host that dies during a migration, and is fenced', () => {
  async function migrating() {
    const source = await addHost('source');
    const web = await guarded('web');
    const target = await addHost('target');
    await guarded('resident');
    await runsOn('resident', 'target');
    target.onStart = { state: 'starting' };
    await cluster.api.post('/v1/instances/web/migrate', { host: 'target' });
    await eventually(() => expect(target.started).toMatchObject([{}, { name: 'web', incoming: {} }]));
    target.onStart = { state: 'running' };
    return { source, target, web };
  }

  test('if it is the source, the half-made copy is removed and the guest boots afresh', async () => {
    const { source, target } = await migrating();
    source.silent = true;
    const { run } = await runsOn('web', 'target');
    await Promise.all([hostShows('source', { state: 'fenced', usedCores: 0 }), hostShows('target', { usedCores: 2 })]);
    const copies = () =>
      [...target.runs.values()].filter(({ instance }) => instance === target.runs.get(run)!.instance);
    await eventually(() => expect(copies()).toMatchObject([{ run }]));
    expect(target.started.slice(2).map(({ name, incoming }) => [name, Boolean(incoming)])).toEqual([['web', false]]);
    const history = await cluster.api.history('web');
    expect(history).toContain('migration-aborted');
    expect(history).not.toContain('migrated');
    await cluster.api.post('/v1/instances/web/stop');
    await cluster.api.reaches('web', 'stopped');
  });

  test('if it is the target, the guest runs on at its source, and the fence frees the room held for it', async () => {
    const { target, web } = await migrating();
    target.silent = true;
    await hostShows('target', { state: 'fenced', usedCores: 0, usedMemoryMiB: 0 });
    expect(await cluster.api.get('/v1/instances/web')).toMatchObject({
      state: 'running',
      run: web.run,
      reason: 'the migration to target failed: target fell silent',
    });
    await runsOn('resident', 'source');
    const other = await addHost('other');
    await cluster.api.post('/v1/instances/web/migrate', { host: 'other' });
    await eventually(() => expect(startedOn(other)).toEqual(['web']));
  });
});

test('hosts that go silent together wait for the operator, whose fence ends all runs of the one named', async () => {
  const { api } = cluster;
  const names = ['a', 'b', 'c'];
  for (const name of names) {
    await addHost(name);
    await guarded(`on-${name}`);
  }
  await api.running('plain', { host: 'a' });
  const spare = await addHost('spare');
  for (const agent of agents) agent.silent = agent !== spare;
  await expectSpared(names, '3 of 4 hosts went silent together');
  expect((await api.send('POST', '/v1/hosts/spare/fence')).body).toMatchObject({
    code: 'wrong-state',
    detail: 'spare is up; to be fenced it must be down',
  });

  await printed('host', 'fence', 'a');
  await runsOn('on-a', 'spare');
  expect(await api.get('/v1/instances/plain')).toMatchObject({ state: 'stopped', reason: 'its host a was fenced' });
  await eventually(async () => expect(await markOn(cluster, 'a')).toBe(1));
  expect([await fences(), startedOn(spare)]).toEqual([['a by operator'], ['on-a']]);
  expect(await api.get('/v1/instances/on-b')).toMatchObject({
    state: 'orphaned',
    reason: 'its host b is silent, and not fenced: 3 of 4 hosts went silent together',
  });
});

test('with failover off a silent host is left alone, until it is on again', async () => {
  const { api } = cluster;
  const a = await addHost('a');
  await guarded('db');
  await addHost('b');
  await api.patch('/v1/settings', { failover: false });
  const reason = 'the failover setting is off';
  expect((await api.get('/v1/protection')).items).toEqual([
    { instance: 'db', project: 'default', host: 'a', protected: false, reason, reasonCode: 'failover-off' },
  ]);
  expect(await api.post('/v1/forecast', {})).toMatchObject({ survives: false, needsOperator: reason });
  a.silent = true;
  await expectSpared(['a'], reason);
  expect(readFileSync(`${powerOff}.calls`, 'utf8')).toBe('');

  await api.patch('/v1/settings', { failover: true });
  await runsOn('db', 'b');
  expect(await fences()).toEqual(['a by lease']);
});

test('a power-off command that succeeds spares the wait for the lease, and ends every run', async () => {
  const { api } = cluster;
  await api.patch('/v1/settings', { leaseMs: 3_600_000 });
  const wired = await addHost('wired');
  await guarded('db');
  await api.running('plain');
  await addHost('b');
  wired.silent = true;
  await runsOn('db', 'b');
  expect(await api.get('/v1/instances/plain')).toMatchObject({ state: 'stopped', reason: 'its host wired was fenced' });
  expect([await fences(), readFileSync(`${powerOff}.calls`, 'utf8')]).toEqual([['wired by power-off'], '1 wired\n']);
});

test('the forecast changes nothing, is what then happens, and shows in the CLI', async () => {
  const { api } = cluster;
  const a = await addHost('a', { cores: 8, memoryMiB: 8192 }, { roles: ['*'] });
  for (const name of ['web-1', 'web-2']) await guarded(name, { role: 'web' });
  await guarded('db', { role: 'db', priority: 5 });
  await guarded('huge', { role: 'web', memoryMiB: 5000 });
  await api.running('plain');
  await addHost('b', {}, { roles: ['web'] });
  await addHost('c', {}, { roles: ['*'] });

  const position = await api.position();
  const forecast = await api.post('/v1/forecast', { hosts: ['a'] });
  expect(forecast).toMatchObject({
    survives: false,
    needsOperator: null,
    moves: [
      { instance: 'db', from: 'a', to: 'c' },
      { instance: 'web-1', to: 'b' },
      { instance: 'web-2', to: 'c' },
    ],
    broken: [{ instance: 'huge', reason: expect.stringContaining('too little memory') }],
    unprotected: [{ instance: 'plain', reason: 'it has no ha' }],
  });
  expect(await printed('host', 'forecast', 'a')).toMatch(
    /^db +a +c\b.*^huge +a +broken +.*too little memory.*^plain +a +stays.*^Not every ha instance survives the loss of a\.$/ms,
  );
  expect(await printed('host', 'forecast', 'b')).toBe('Every ha instance survives the loss of b.\n');
  expect(await printed('host', 'forecast')).toMatch(/^huge +a +broken.*^Not every .* the loss of any one host\.$/ms);
  for (const command of [['status'], ['instance', 'protection']]) {
    const table = await printed(...command);
    expect(table).toMatch(/^db +a +protected\b/m);
    expect(table).toMatch(/^huge +a +not protected +if a died, .*too little memory/m);
  }
  expect(await api.events(position)).toEqual([]);

  a.silent = true;
  await api.reaches('huge', 'broken');
  const placed = await logged(cluster, 'instance.placed', position);
  expect(placed.map(({ data }) => [data.name, data.host])).toEqual(
    forecast.moves.map(({ instance, to }) => [instance, to]),
  );
  const [broken] = await logged(cluster, 'instance.broken', position);
  expect(broken.data.reason).toBe(`its host a was fenced, and ${forecast.broken[0].reason}`);
  expect(await printed('status')).toMatch(/host a +fenced, and not back yet.*instance huge +broken: /s);
});

describe('bad input', () => {
  test.each([
    [{ leaseMs: 199 }, 'leaseMs (199) must be at least twice heartbeatMs (100)'],
    [{ heartbeatMs: 501 }, 'leaseMs (1000) must be at least twice heartbeatMs (501)'],
    [{ hostTimeoutMs: 100 }, 'hostTimeoutMs (100) must be more than heartbeatMs (100)'],
  ])('the unsafe timers %j are refused, with the reason', async (settings, reason) => {
    const { body } = await cluster.api.send('PATCH', '/v1/settings', settings);
    expect(body).toMatchObject({ code: 'invalid', detail: expect.stringContaining(reason) });
    expect(await cluster.api.get('/v1/settings')).toMatchObject(SETTINGS);
  });

  test('ha is refused without shared storage, and waits for a host that can be fenced', async () => {
    const { api } = cluster;
    const refusal = { code: 'invalid', detail: expect.stringContaining('needs shared storage') };
    const request = { name: 'db', driver: 'sim', ha: true, storage: 'local' };
    expect((await api.send('POST', '/v1/instances', request)).body).toMatchObject(refusal);
    await addHost('a', { features: ['shared-storage'] });
    await api.running('plain');
    expect((await api.send('PATCH', '/v1/instances/plain', { ha: true })).body).toMatchObject(refusal);

    await api.create('db', { ha: true });
    await api.shows('/v1/instances/db', { state: 'pending', reason: 'no host fits. a: lacks the feature fencing' });
  });
});
