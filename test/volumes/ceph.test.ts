// A whole cluster on a real Ceph. The tests follow on from each other.
import { createHash, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Ceph } from '../support/ceph';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { fencesAfter } from '../support/fences';
import { bootOf, RealHost, sh, TINY } from '../support/guests';
import { countRecords, Journal } from '../support/journal';
import { guardPid, signalIfAlive } from '../support/processes';

const cluster = new TestCluster();
const journal = new Journal(cluster, 'db');
let ceph: Ceph;
let a: RealHost;
let b: RealHost;
let namespace: string;

const rbd = async (...args: string[]) => JSON.parse(await ceph.admin('rbd', ...args, '--format=json'));
const images = (): Promise<string[]> => rbd('ls', `vms/${namespace}`);

async function bytesOf(id: string, disk: string): Promise<Buffer> {
  const copy = join(cluster.scratch, randomUUID());
  await ceph.admin('rbd', 'export', `vms/${namespace}/${id}-${disk}`, copy);
  return readFileSync(copy);
}

async function clientsOf(id: string): Promise<string[]> {
  const statuses = await Promise.all(['root', 'data'].map((disk) => rbd('status', `vms/${namespace}/${id}-${disk}`)));
  return statuses.flatMap(({ watchers }) => watchers.map(({ address }: any) => address)).sort();
}

async function act(name: string, verb: string, state: string, body: object = {}): Promise<any> {
  await cluster.api.post(`/v1/instances/${name}/${verb}`, body);
  return cluster.api.reaches(name, state);
}

/** Resolves once this host's QEMU has stopped its guest for an error of its disk. No agent may have its monitor. */
async function meetsDiskError(host: RealHost): Promise<void> {
  const runs = join(host.dir, 'runs');
  const socket = connect(join(runs, readdirSync(runs)[0], 'monitor.sock'));
  const lines: string[] = [];
  createInterface(socket).on('line', (line) => lines.push(line));
  socket.write('{"execute":"qmp_capabilities"}\n');
  await eventually(() => {
    socket.write('{"execute":"query-status"}\n');
    expect(lines.join()).toContain('"io-error"');
  }).finally(() => socket.destroy());
}

beforeAll(async () => {
  [ceph] = await Promise.all([Ceph.start(), cluster.start()]);
  const { api } = cluster;
  // The lease is long, since it is not what is to keep the old guest out.
  await api.patch('/v1/settings', { heartbeatMs: 500, hostTimeoutMs: 5000, leaseMs: 60_000, failover: false });
  [a, b] = await Promise.all([RealHost.join(cluster, 'a'), RealHost.join(cluster, 'b')]);
  await api.post('/v1/pools', { name: 'fast', kind: 'rbd', options: { pool: 'vms', conf: ceph.conf } });
  await api.shows('/v1/pools/fast', { byHost: [{ fault: null }, { fault: null }] });
  await api.create('db', { ...TINY, ha: true, storage: 'fast', host: 'a', disks: [{ name: 'data', sizeMiB: 8 }] });
  await eventually(() => api.reaches('db', 'running'), 180_000);
  await api.patch('/v1/instances/db', { host: null });
  [{ name: namespace }] = await rbd('namespace', 'ls', 'vms');
  await journal.start();
});

afterAll(() => cluster.remove().finally(() => ceph?.stop()));

test('a frozen guest is blocklisted when its host is fenced, and changes nothing when it wakes', async () => {
  const { api } = cluster;
  const { id } = await api.get('/v1/instances/db');
  const [began, clients, [qemu]] = [await api.position(), await clientsOf(id), a.guests];
  const watcher = JSON.parse(readFileSync(join(a.dir, 'stand-in.json'), 'utf8')).pid;
  const guards = [guardPid(a.dir, 'keeper'), guardPid(a.dir, 'watchdog'), watcher];
  const digests = () =>
    Promise.all(
      ['root', 'data'].map(async (disk) =>
        createHash('sha256')
          .update(await bytesOf(id, disk))
          .digest('hex'),
      ),
    );
  for (const pid of [...guards, a.agent.child.pid!, qemu]) process.kill(pid, 'SIGSTOP');
  try {
    await api.shows('/v1/hosts/a', { state: 'down' });
    await api.post('/v1/hosts/a/fence');
    await api.shows('/v1/instances/db', { state: 'running', host: 'b' });
    expect(await fencesAfter(cluster, began)).toEqual(['a by operator']);
    const barred = (await ceph.admin('ceph', 'osd', 'blocklist', 'ls')).match(/^\S+\/\d+/gm);
    expect([clients.length, barred?.sort()]).toEqual([2, clients]);

    await eventually(() => bootOf(cluster, 'db'), 180_000);
    await act('db', 'pause', 'paused');
    const before = await digests();
    // Its agent would end it at once.
    await a.agent.stop('SIGKILL');
    process.kill(qemu, 'SIGCONT');
    await meetsDiskError(a);
    expect(await digests()).toEqual(before);
    expect(countRecords(await bytesOf(id, 'data'))).toBeGreaterThanOrEqual(await journal.synced());
  } finally {
    for (const pid of [...guards, qemu]) signalIfAlive(pid, 'SIGCONT');
  }
  await a.start();
  await eventually(() => expect(a.guests).toEqual([]));
  await act('db', 'unpause', 'running');
  await journal.start();
});

test('the guest migrates back to the host that was fenced, and writes on', async () => {
  const { id } = await cluster.api.get('/v1/instances/db');
  const boot = await bootOf(cluster, 'db');
  await cluster.api.shows('/v1/hosts/a', { state: 'up', features: expect.arrayContaining(['fencing']) });
  expect(await act('db', 'migrate', 'running', { host: 'a' })).toMatchObject({ host: 'a', reason: null });
  await journal.writesOn();
  await journal.stop();
  expect(await bootOf(cluster, 'db')).toBe(boot);
  expect(countRecords(await bytesOf(id, 'data'))).toBe(await journal.synced());
  await eventually(() => expect(b.guests).toEqual([]));
});

test('a clone of a snapshot outlives its source, and when both are purged nothing is left in Ceph', async () => {
  const { api } = cluster;
  const purge = async (name: string) =>
    api.reaches((await api.delete(`/v1/instances/${name}?purge=true`)).id, 'destroyed');
  await sh(cluster, 'db', 'echo one >/note; sync');
  await api.post('/v1/instances/db/snapshots', { name: 'good' });
  await sh(cluster, 'db', 'echo two >/note; sync');
  const synced = await journal.synced();
  const { id } = await api.post('/v1/instances/db/clone', { name: 'twin', snapshot: 'good' });
  const source = await purge('db');
  await act('twin', 'start', 'running');
  await eventually(async () => expect((await images()).join()).not.toContain(source.id));
  expect(await eventually(() => sh(cluster, 'twin', 'cat /note'), 180_000)).toBe('one');
  expect(countRecords(await bytesOf(id, 'data'))).toBe(synced);

  await purge('twin');
  await eventually(async () => {
    const objects = await ceph.admin('rados', '--pool=vms', `--namespace=${namespace}`, 'ls');
    // Those without a dot are the namespace's own lists.
    expect(objects.split('\n').filter((name) => name.includes('.'))).toEqual([]);
    expect([await images(), await rbd('trash', 'ls', '--all', `vms/${namespace}`)]).toEqual([[], []]);
    expect(readdirSync(join(cluster.dir, 'shared', 'disks'))).toEqual([]);
  }, 120_000);
  expect((await api.post('/v1/admin/verify')).findings).toEqual([]);
});
