import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { clustersPerTest, type TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, sh } from '../support/guests';
import { guestPids } from '../support/processes';
import { drover } from '../support/program';

const startCluster = clustersPerTest();

async function pageOf(cluster: TestCluster, name: string): Promise<string> {
  const [{ hostAddress, hostPort }] = (await cluster.api.get(`/v1/instances/${name}`)).forwards;
  return eventually(async () => (await fetch(`http://${hostAddress}:${hostPort}/`)).text());
}

test('a guest serves its page, and keeps its boot through a SIGKILL and a SIGINT of the control plane', async () => {
  const cluster = await startCluster(['--hosts', '2']);
  const created = await cluster.cli(...'instance create web-1 --image tiny --memory 128M --forward 80'.split(' '));
  expect(created).toMatchObject({ status: 0, stdout: expect.stringContaining('web-1 is running on local-') });
  expect(await pageOf(cluster, 'web-1')).toContain('web-1');
  const boot = await bootOf(cluster, 'web-1');
  const before = await cluster.api.shows('/v1/instances/web-1', { poll: { status: 'running', error: null } });
  const history = await cluster.api.history('web-1');

  await cluster.up.stop('SIGKILL');
  await cluster.start();
  expect(await bootOf(cluster, 'web-1')).toBe(boot);

  expect(await cluster.up.stop('SIGINT')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('guests run on'),
  });
  const [{ hostPort }] = before.forwards;
  expect(await (await fetch(`http://127.0.0.1:${hostPort}/`)).text()).toContain('web-1');
  await cluster.start();

  expect(await bootOf(cluster, 'web-1')).toBe(boot);
  expect(await cluster.api.get('/v1/instances/web-1')).toEqual(before);
  expect(await cluster.api.history('web-1')).toEqual(history);
});

test('a guest keeps its disk through a restart, a crash, a power-off and `down`, and loses it when destroyed', async () => {
  const cluster = await startCluster(['--hosts', '2']);
  const userData = '#!/bin/sh\necho s3cret >> /greeting\n';
  const { id, host } = await cluster.api.running('db', { driver: 'qemu', image: 'tiny', memoryMiB: 128, userData });
  const disks = () => readdirSync(join(cluster.dir, 'hosts', host, 'disks'));
  const boots = new Set<string>();
  const isBackWithItsDisk = async () => {
    const { api } = cluster;
    expect(await api.reaches(id, 'running')).toMatchObject({ host });
    await eventually(async () => expect(await sh(cluster, id, 'hostname; cat /greeting; sync')).toBe('db\ns3cret'));
    const boot = await bootOf(cluster, id);
    expect(boots).not.toContain(boot);
    boots.add(boot);
  };
  await isBackWithItsDisk();
  expect(await cluster.api.get(`/v1/instances/${id}/console-log`)).toContain('db');

  await cluster.api.post(`/v1/instances/${id}/restart`);
  await isBackWithItsDisk();

  const [pid] = guestPids(join(cluster.dir, 'hosts', host));
  const beforeCrash = await cluster.api.position();
  process.kill(pid, 'SIGKILL');
  // It is pending only until its back-off ends, so the log is asked.
  await eventually(async () =>
    expect((await cluster.api.events(beforeCrash)).map(({ data }) => data)).toContainEqual(
      expect.objectContaining({ state: 'pending', reason: expect.stringMatching(/it failed on local-/) }),
    ),
  );
  await isBackWithItsDisk();

  await sh(cluster, id, '(sleep 3; poweroff) >/dev/null 2>&1 &');
  expect(await cluster.api.reaches(id, 'stopped')).toMatchObject({ reason: 'the guest powered itself off' });
  await cluster.api.post(`/v1/instances/${id}/start`);
  await isBackWithItsDisk();

  expect((await cluster.cli('down')).stdout).toContain('1 guest was shut down');
  expect(guestPids(join(cluster.dir, 'hosts', host))).toEqual([]);
  await cluster.start();
  await eventually(async () =>
    expect((await cluster.api.history(id)).filter((type) => type === 'failed')).toHaveLength(2),
  );
  await isBackWithItsDisk();

  expect(disks()).not.toEqual([]);
  await cluster.api.delete(`/v1/instances/${id}?purge=true`);
  await cluster.api.reaches(id, 'destroyed');
  expect(guestPids(join(cluster.dir, 'hosts', host))).toEqual([]);
  await eventually(() => expect(disks()).toEqual([]));
  expect(JSON.stringify(await cluster.api.events())).not.toContain('s3cret');
  expect(readFileSync(join(cluster.dir, 'logs', 'drover.log'), 'utf8')).not.toContain('s3cret');
});

test('a joined agent boots a guest, which outlives that agent and is found again', async () => {
  const cluster = await startCluster();
  const { api } = cluster;
  await api.patch('/v1/settings', { heartbeatMs: 200, hostTimeoutMs: 4000 });
  const { joinToken } = await api.post('/v1/hosts', { name: 'rack1.example' });
  const startAgent = () => {
    const agent = drover(['agent', '--join', joinToken, '--dir', join(cluster.dir, 'hosts', 'rack1')]);
    cluster.onRemove(() => agent.stop());
    return agent;
  };
  const agent = startAgent();
  const { id, run } = await api.running('web', { driver: 'qemu', image: 'tiny', memoryMiB: 128 });
  const boot = await bootOf(cluster, id);

  await agent.stop('SIGKILL');
  await api.reaches(id, 'orphaned');
  startAgent();

  expect(await api.reaches(id, 'running')).toMatchObject({ run, host: 'rack1.example' });
  expect(await bootOf(cluster, id)).toBe(boot);
  expect((await api.send('POST', '/v1/join', { token: joinToken })).status).toBe(401);

  const { joinToken: another } = await api.post('/v1/hosts/rack1.example/join-token');
  const rival = await drover(['agent', '--join', another, '--dir', join(cluster.scratch, 'rival')]).ended;
  expect(rival).toMatchObject({ status: 1, stderr: expect.stringContaining("another agent's folder") });

  const dir = join(cluster.dir, 'hosts', 'rack1');
  expect((await cluster.cli('down', '--dir', dir)).stdout).toContain('The agent is down, and 1 guest was shut down');
  expect(guestPids(dir)).toEqual([]);
});

test("a guest that cannot start is tried on each host, then held with QEMU's own words", async () => {
  const { api, file } = await startCluster(['--hosts', '2']);
  const busy = Number(new URL(file.url).port);
  const { id } = await api.create('web', {
    driver: 'qemu',
    image: 'tiny',
    forwards: [{ guestPort: 80, hostPort: busy }],
  });

  expect((await api.reaches(id, 'held')).reason).toContain(String(busy));
  const placed = (await api.events()).filter(({ type }) => type === 'drover.instance.placed');
  expect(placed.map(({ data }) => data.host)).toEqual(['local-1', 'local-2', 'local-1']);
});
