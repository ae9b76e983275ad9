// What drover-guests.service runs when a machine goes down, with real agents and guests. The tests are one story.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, RealHost, sh, TINY } from '../support/guests';
import { drover } from '../support/program';

const GRACE_MS = 45_000;

const cluster = sharedCluster();
const device = join(cluster.scratch, 'watchdog');
let a: RealHost;
let b: RealHost;

const runsOn = (name: string, host: string) => cluster.api.shows(`/v1/instances/${name}`, { state: 'running', host });
const printed = async (...args: string[]) => (await cluster.cli(...args)).stdout;

async function shutDown(host: RealHost): Promise<string> {
  const outcome = await drover(['down', '--dir', host.dir, '--move-guests']).ended;
  expect(outcome).toMatchObject({ status: 0 });
  expect(host.guests).toEqual([]);
  await host.agent.ended;
  return outcome.stdout;
}

test('guests on shared storage move, and the others power off and return', async () => {
  const { api } = cluster;
  await api.patch('/v1/settings', { stopGraceMs: GRACE_MS });
  writeFileSync(device, '');
  a = await RealHost.join(cluster, 'a', ['--watchdog-device', device]);
  await api.running('web', { ...TINY, storage: 'shared' });
  await api.running('local', TINY);
  await api.running('db', { ...TINY, storage: 'shared', ha: true });
  b = await RealHost.join(cluster, 'b');
  const boot = await bootOf(cluster, 'web');
  // Only a clean shutdown gets these to the disks.
  for (const name of ['local', 'db']) await sh(cluster, name, 'echo kept >/note');
  await api.post('/v1/instances/db/pause');
  await api.reaches('db', 'paused');

  expect(await shutDown(a)).toMatch(/Every guest that could move has moved.*2 guests were shut down/s);
  expect(readFileSync(device, 'latin1')).toMatch(/\0V+$/);
  await runsOn('web', 'b');
  expect(await bootOf(cluster, 'web')).toBe(boot);
  expect(await printed('instance', 'why', 'web')).toContain('Its host a was shutting down.');
  await runsOn('db', 'b');
  expect(await sh(cluster, 'db', 'cat /note')).toBe('kept');
  await api.shows('/v1/hosts/a', { state: 'down', shuttingDown: true, cordoned: false });
  expect(await printed('host', 'show', 'a')).toContain('down (shut down)');
  expect(await printed('status')).toContain('shut down, and not back yet');

  await a.start();
  await runsOn('local', 'a');
  expect(await sh(cluster, 'local', 'cat /note')).toBe('kept');
  expect(await api.history('local')).not.toContain('failed');
  expect(await printed('instance', 'why', 'local')).toContain('its host a was shut down');
}, 240_000);

test('hosts that shut down together do not wait for each other, and a cordon outlasts it', async () => {
  await cluster.api.post('/v1/hosts/b/cordon');
  for (const output of await Promise.all([a, b].map(shutDown))) expect(output).toContain('that could move has moved');
  await Promise.all([a.start(), b.start()]);
  for (const name of ['web', 'db', 'local']) await runsOn(name, 'a');
  expect(await cluster.api.get('/v1/hosts/b')).toMatchObject({ cordoned: true, shuttingDown: false });
}, 240_000);

test("with no control plane, guests still get the cluster's grace", async () => {
  for (const name of ['web', 'db', 'local']) await sh(cluster, name, 'echo again >/note');
  await cluster.signal('nats', 'SIGSTOP');
  try {
    expect(await shutDown(a)).toMatch(/The control plane does not answer.*3 guests were shut down/s);
  } finally {
    await cluster.signal('nats', 'SIGCONT');
  }
  expect((await a.agent.ended).stderr).toContain(`"graceMs":${GRACE_MS}`);
  await a.start();
  for (const name of ['web', 'db', 'local']) {
    await runsOn(name, 'a');
    expect(await sh(cluster, name, 'cat /note')).toBe('again');
  }
}, 240_000);

test('a guest that is half sent when the control plane goes is still shut down cleanly', async () => {
  const { api } = cluster;
  await api.patch('/v1/settings', { migrationMiBPerSecond: 1 });
  await api.post('/v1/hosts/b/uncordon');
  await sh(cluster, 'web', 'echo midway >/note');
  const down = shutDown(a);
  for (const name of ['web', 'db']) await api.shows(`/v1/instances/${name}`, { reasonCode: 'migration-sending' });
  expect(await printed('host', 'show', 'a')).toContain('up (shutting down');
  await cluster.signal('nats', 'SIGSTOP');
  try {
    expect(await down).toMatch(/The control plane does not answer.*3 guests were shut down/s);
  } finally {
    await cluster.signal('nats', 'SIGCONT');
  }
  await api.post('/v1/hosts/b/cordon');
  await a.start();
  await runsOn('local', 'a');
  for (const name of ['web', 'db']) await api.reaches(name, 'running');
  expect(await sh(cluster, 'web', 'cat /note')).toBe('midway');
}, 240_000);

test('with no agent, guests are shut down where they are', async () => {
  const { run } = await runsOn('local', 'a');
  await a.agent.stop();
  expect(a.guests).not.toEqual([]);
  expect(await shutDown(a)).toMatch(/The agent does not answer.* shut down/s);
  await a.start();
  await eventually(async () => expect((await cluster.api.get('/v1/instances/local')).run).not.toBe(run));
  await runsOn('local', 'a');
  expect(await cluster.api.history('local')).not.toContain('failed');
}, 120_000);

test("the flag is refused for a cluster's folder", async () => {
  const { status, stderr } = await cluster.cli('down', '--move-guests');
  expect([status, stderr]).toEqual([1, expect.stringContaining('takes the folder of an agent')]);
});
