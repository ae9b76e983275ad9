import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, RealHost, sh, TINY } from '../support/guests';

const cluster = sharedCluster();
let a: RealHost;
let b: RealHost;

const setSpeed = (migrationMiBPerSecond: number) => cluster.api.patch('/v1/settings', { migrationMiBPerSecond });
const migrate = (name: string, host: string) => cluster.api.post(`/v1/instances/${name}/migrate`, { host });
const usedOn = (host: RealHost, usedMemoryMiB: number) =>
  cluster.api.shows(`/v1/hosts/${host.name}`, { usedMemoryMiB });

async function destroyAll() {
  await cluster.api.post('/v1/bulk/destroy', { name: '*' });
  await cluster.api.shows('/v1/instances', { items: [] });
  expect([a.guests, b.guests]).toEqual([[], []]);
}

/**
 * The booted guest `web`, alone on `a`, with a marker on its disk. A boot is dear, so the last test's guest serves
 * again if it has the same storage.
 */
async function guest(storage: string) {
  const { api } = cluster;
  const { items } = await api.get('/v1/instances');
  if (items.length !== 1 || items[0].storage !== storage || items[0].state !== 'running') {
    await destroyAll();
    await api.running('web', { ...TINY, host: 'a', storage });
  } else if (items[0].host !== 'a') {
    await usedOn(a, 0);
    await migrate('web', 'a');
  }
  const { run, host } = await api.reaches('web', 'running');
  expect(host).toBe('a');
  await usedOn(b, 0);
  await sh(cluster, 'web', 'echo marked > /marker; sync');
  const earlier = (await api.history('web')).length;
  return { run, boot: await bootOf(cluster, 'web'), history: async () => (await api.history('web')).slice(earlier) };
}

async function migrateSlowly(name: string) {
  await setSpeed(1);
  await migrate(name, 'b');
  await cluster.api.shows(`/v1/instances/${name}`, {
    migration: { to: 'b', phase: 'sending', percent: expect.any(Number) },
  });
}

async function movesToB(name: string, boot: string) {
  await setSpeed(1024);
  await migrate(name, 'b');
  expect(await cluster.api.reaches(name, 'running')).toMatchObject({ host: 'b', reason: null });
  expect(await bootOf(cluster, name)).toBe(boot);
}

beforeAll(async () => {
  await cluster.api.patch('/v1/settings', { heartbeatMs: 300, hostTimeoutMs: 4000 });
  [a, b] = await Promise.all([RealHost.join(cluster, 'a'), RealHost.join(cluster, 'b', ['--memory', '256'])]);
});

afterEach(() => cluster.api.patch('/v1/settings', { migrationMiBPerSecond: 1024, migrationTimeoutMs: 600_000 }));

test('when the source dies, the target never executes, and the guest boots again once that host is back', async () => {
  const { boot, history } = await guest('shared');
  await migrateSlowly('web');
  await a.die();
  await cluster.api.reaches('web', 'orphaned');
  await usedOn(b, 0);
  expect(b.guests).toEqual([]);
  await a.start();
  await cluster.api.reaches('web', 'running');
  expect(await bootOf(cluster, 'web')).not.toBe(boot);
  expect(await sh(cluster, 'web', 'cat /marker')).toBe('marked');
  expect(await history()).not.toContain('migrated');
});

test('a slow migration goes on while it makes progress; one that stops ends though the manager dies, as does a cancelled one', async () => {
  const { run, boot } = await guest('shared');
  await cluster.api.patch('/v1/settings', { migrationTimeoutMs: 8000 });
  await migrateSlowly('web');
  // At this speed, that takes longer than the limit.
  await eventually(async () => {
    const { progress } = await cluster.api.get('/v1/instances/web');
    expect(progress).toMatchObject({ doing: 'sending the guest' });
    expect(progress.doneBytes).toBeGreaterThan(12 << 20);
  });
  process.kill(b.guests[0], 'SIGSTOP');
  await cluster.up.stop('SIGKILL');
  await cluster.start();
  expect(await cluster.api.reaches('web', 'running')).toMatchObject({
    run,
    reason: 'the migration to b failed: it made no progress for 8 s',
  });
  await usedOn(b, 0);

  await cluster.api.patch('/v1/settings', { migrationTimeoutMs: 600_000 });
  await migrateSlowly('web');
  expect(await bootOf(cluster, 'web')).toBe(boot);
  expect(await cluster.api.post('/v1/instances/web/cancel-migration')).toMatchObject({ state: 'running', run });
  await usedOn(b, 0);
  await movesToB('web', boot);
});

test('with the log away at the switch-over neither run executes, and then exactly one does', async () => {
  const { boot } = await guest('shared');
  await setSpeed(16);
  await migrate('web', 'b');
  await cluster.api.shows('/v1/instances/web', { migration: { phase: 'sending' } });
  await cluster.signal('postgres', 'SIGSTOP');
  const stateOn = (host: RealHost) =>
    cluster.ask(host.name, {
      call: 'monitor',
      run: readdirSync(join(host.dir, 'runs'))[0],
      execute: 'query-status',
      arguments: {},
    });
  try {
    await eventually(async () => expect(await stateOn(a)).toMatchObject({ return: { status: 'postmigrate' } }));
    await sleep(1000);
    expect(await Promise.all([a, b].map(stateOn))).toMatchObject([
      { return: { running: false } },
      { return: { running: false } },
    ]);
  } finally {
    await cluster.signal('postgres', 'SIGCONT');
  }
  expect(await cluster.api.reaches('web', 'running')).toMatchObject({ host: 'b' });
  expect(await bootOf(cluster, 'web')).toBe(boot);
  await eventually(() => expect(a.guests).toEqual([]));
});

test.each(['shared', 'local'])('a target that cannot start takes nothing of the %s disk with it', async (storage) => {
  const { api } = cluster;
  const { run } = await guest(storage);
  const runs = join(b.dir, 'runs');
  await eventually(() => expect(readdirSync(runs)).toEqual([]));
  const images = join(b.dir, 'images');
  renameSync(images, `${images}.kept`);
  mkdirSync(images);
  const { digest } = await api.get('/v1/images/tiny');
  writeFileSync(join(images, `${digest.replace(':', '-')}.qcow2`), 'damaged');
  try {
    await migrate('web', 'b');
    expect(await api.reaches('web', 'running')).toMatchObject({
      run,
      reason: expect.stringMatching(/^the migration to b failed: ./),
    });
    await usedOn(b, 0);
    await eventually(() => expect([readdirSync(runs), readdirSync(join(b.dir, 'disks'))]).toEqual([[], []]));
  } finally {
    rmSync(images, { recursive: true });
    renameSync(`${images}.kept`, images);
  }
  await api.post('/v1/instances/web/restart');
  await api.reaches('web', 'running');
  expect(await sh(cluster, 'web', 'cat /marker')).toBe('marked');
});

test('when the target dies, the guest runs on at its source, and moves once that host is back', async () => {
  const { run, boot } = await guest('local');
  await migrateSlowly('web');
  await b.die();
  expect(await cluster.api.reaches('web', 'running')).toMatchObject({
    run,
    reason: expect.stringMatching(/^the migration to b failed/),
  });
  expect(await bootOf(cluster, 'web')).toBe(boot);
  await usedOn(b, 128);
  await b.start();
  await usedOn(b, 0);
  await movesToB('web', boot);
});

test('an agent that restarts just after a migration, and finds the monitor slow, keeps the guest', async () => {
  const { boot, history } = await guest('local');
  await movesToB('web', boot);
  const { run } = await cluster.api.get('/v1/instances/web');
  const [pid] = b.guests;
  await b.agent.stop('SIGKILL');
  process.kill(pid, 'SIGSTOP');
  await b.start();
  await sleep(1500);
  process.kill(pid, 'SIGCONT');

  expect(await cluster.api.reaches('web', 'running')).toMatchObject({ run });
  expect([await bootOf(cluster, 'web'), await sh(cluster, 'web', 'cat /marker'), b.guests]).toEqual([
    boot,
    'marked',
    [pid],
  ]);
  expect((await history()).join()).not.toMatch(/stopped|failed/);
});

test('guests on their way to a host are counted there, across a restart of the scheduler', async () => {
  // The two that migrate need memory that takes long to send. The others need not boot.
  await cluster.api.ok('PUT', '/v1/images/blank?format=raw', Buffer.alloc(1 << 20));
  const blank = { ...TINY, image: 'blank' };
  await guest('local');
  await cluster.api.running('two', { ...TINY, host: 'a' });
  await cluster.api.running('three', { ...blank, host: 'a' });
  await bootOf(cluster, 'two');
  await migrateSlowly('web');
  await migrateSlowly('two');
  await cluster.up.stop('SIGKILL');
  const { api } = await cluster.start();
  await Promise.all([a, b].map(({ name }) => api.shows(`/v1/hosts/${name}`, { state: 'up', stale: false })));

  expect((await api.send('POST', '/v1/instances/three/migrate', { host: 'b' })).body.code).toBe('no-room');
  await api.create('pinned', { ...blank, host: 'b' });
  await api.shows('/v1/instances/pinned', { reason: expect.stringContaining('b: too little memory') });
  expect(await api.get('/v1/instances/pinned?wait=starting&timeout=1')).toMatchObject({ state: 'pending' });
  await Promise.all([usedOn(a, 384), usedOn(b, 256)]);

  await api.post('/v1/instances/two/cancel-migration');
  expect(await api.reaches('pinned', 'running')).toMatchObject({ host: 'b' });
  // It replays the log, and looks at each host's room after every command.
  expect((await api.post('/v1/admin/verify')).findings).toEqual([]);
  await destroyAll();
});
