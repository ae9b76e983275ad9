// One `ha` guest on three real hosts, through one fault after another. Each test starts where the last one ended.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { fencesAfter, logged, markOn } from '../support/fences';
import { TINY } from '../support/guests';
import { LabHost } from '../support/lab-host';
import { Lab } from '../support/namespaces';
import { guardPid } from '../support/processes';
import { WriterSampler, readRecord, WRITER } from '../support/writers';

const SETTINGS = { heartbeatMs: 500, hostTimeoutMs: 3000, leaseMs: 6000 };
/** Longer than a lease and its margin. */
const OUTAGE_MS = 8000;

const cluster = new TestCluster();
const lab = new Lab();
const sampler = new WriterSampler(lab.dir, 'db');
let hosts: LabHost[];
let id: string;
let began: number;
/** How often the guest should have booted by now, and where it last did. */
let boots = 0;
let guest: { host: LabHost; run: string; pid: number };

const diskOf = (name: string) => join(cluster.dir, 'shared', 'disks', `${id}-${name}.qcow2`);
const record = () => readRecord(diskOf('record'), join(cluster.scratch, 'record'));
const fences = () => fencesAfter(cluster, began);

/** Waits until the newest boot has added to the record. */
async function writesOn(): Promise<void> {
  const written = async () => (await record())[boots - 1]?.counts.length ?? 0;
  const before = await written();
  await eventually(async () => expect(await written()).toBeGreaterThan(before));
}

async function startsAfresh(): Promise<void> {
  const { host, run } = await cluster.api.shows('/v1/instances/db', {
    state: 'running',
    run: expect.not.stringMatching(`^${guest?.run}$`),
  });
  const running = hosts.find(({ name }) => name === host)!;
  expect(sampler.sample()).toEqual([running.guests[0]]);
  guest = { host: running, run, pid: running.guests[0] };
  boots += 1;
}

async function failsOver(by: string): Promise<void> {
  const lost = guest.host;
  await startsAfresh();
  expect(guest.host.name).not.toBe(lost.name);
  expect(await fences()).toEqual([`${lost.name} by ${by}`]);
}

async function runsOn(): Promise<void> {
  expect(sampler.sample()).toEqual([guest.pid]);
  await writesOn();
}

async function allIsWell(): Promise<void> {
  await Promise.all(hosts.map((host) => host.canBeFenced()));
  await cluster.api.shows('/v1/instances/db', { state: 'running', run: guest.run, stale: false });
  await cluster.api.shows('/v1/protection', { items: [{ instance: 'db', protected: true }] });
  await runsOn();
}

beforeAll(async () => {
  cluster.onRemove(() => lab.remove());
  const { api } = await cluster.start();
  await api.patch('/v1/settings', SETTINGS);
  hosts = await Promise.all(['h1', 'h2', 'h3'].map((name) => LabHost.join(cluster, lab, name)));
  ({ id } = await api.running('db', { ...TINY, ...WRITER, ha: true }));
  await startsAfresh();
  await writesOn();
});

beforeEach(async () => {
  began = await cluster.api.position();
});

// QEMU's image lock would turn a second writer into a start that waits, so every start has to have led straight to a boot.
afterEach(async () => {
  expect([...sampler.seenTogether]).toEqual([]);
  expect(sampler.everSeen.size).toBe(boots);
  expect((await cluster.api.history(id)).filter((step) => step === 'placed')).toHaveLength(boots);
  expect((await cluster.api.events(began)).map(({ data }) => data?.reasonCode)).not.toContain('waiting-for-disk-lock');
  const ranges = await record();
  expect(ranges).toHaveLength(boots);
  for (const { counts } of ranges) expect(counts).toEqual(counts.map((_, index) => index + 1));
});

afterAll(() => {
  sampler.stop();
  return cluster.remove();
});

test('the guest of a host that dies boots elsewhere, and not again when that host is back', async () => {
  const { host } = guest;
  await host.die();
  await failsOver('lease');
  await host.powerOn();
  await allIsWell();
});

test('a host that is cut from NATS finds the mark, kills its guest and says so', async () => {
  const heal = await guest.host.cutFromNats();
  await failsOver('surrender');
  await heal();
  await allIsWell();
});

test('a guest outlives the loss of its slot, and dies with the lease once NATS is lost too', async () => {
  const { host } = guest;
  const healSlot = await host.cutFromSlot();
  await sleep(OUTAGE_MS);
  await runsOn();
  const healNats = await host.cutFromNats();
  await failsOver('lease');
  await Promise.all([healSlot(), healNats()]);
  await allIsWell();
  expect(host.guests).toEqual([]);
});

test('a frozen watchdog is killed by its timer, and its guest starts again like one that crashed', async () => {
  process.kill(guardPid(guest.host.dir, 'watchdog'), 'SIGSTOP');
  await startsAfresh();
  expect(await logged(cluster, 'instance.failed', began)).toHaveLength(1);
  expect(await fences()).toEqual([]);
  await allIsWell();
});

test('an agent that is away for longer than the timeout and the lease finds its guest running', async () => {
  const { host } = guest;
  const mark = await markOn(cluster, host.name);
  await host.killAgent();
  const spared = { state: 'down', fence: 'not fenced: its agent is away, and its slot shows that the host lives' };
  await cluster.api.shows(`/v1/hosts/${host.name}`, spared);
  await sleep(OUTAGE_MS);
  await runsOn();
  await host.startAgent();
  await allIsWell();
  expect([await fences(), await markOn(cluster, host.name)]).toEqual([[], mark]);
});

test.each(['postgres', 'nats'] as const)('an outage of %s for longer than a lease kills nothing', async (server) => {
  await cluster.signal(server, 'SIGSTOP');
  try {
    await sleep(OUTAGE_MS);
    await runsOn();
  } finally {
    await cluster.signal(server, 'SIGCONT');
  }
  await allIsWell();
  expect(await fences()).toEqual([]);
});

test.each([
  ['an empty', "may not be the cluster's shared folder", 'its shared folder .* is not mounted'],
  [
    'a copied',
    "is a copy of the cluster's shared folder",
    "it takes no ha instances: .*is a copy of the cluster's shared folder",
  ],
])('a host with %s shared folder gets no ha runs, and says why', async (kind, fault, concern) => {
  const { api } = cluster;
  const host = hosts.find((each) => each !== guest.host)!;
  const folder = join(cluster.scratch, kind);
  mkdirSync(folder);
  if (kind === 'a copied') cpSync(join(cluster.dir, 'shared', 'fencing'), join(folder, 'fencing'), { recursive: true });
  await host.killAgent();
  await host.startAgent(folder);
  await api.shows(`/v1/hosts/${host.name}`, { state: 'up', fencingFault: expect.stringContaining(fault) });

  await api.create('other', { ...TINY, ha: true, host: host.name });
  const reason = expect.stringMatching(`${host.name}: cannot be fenced \\(.*${fault}`);
  await api.shows('/v1/instances/other', { state: 'pending', reason });
  expect((await cluster.cli('status')).stdout).toMatch(new RegExp(`${host.name} +${concern}`));
  expect(await api.history('other')).toEqual(['created']);
  await api.delete('/v1/instances/other');
});

test('after all that, its disks check clean', async () => {
  await cluster.api.post('/v1/instances/db/stop');
  await cluster.api.reaches('db', 'stopped');
  for (const disk of ['root', 'record']) {
    // 3 is for leaked clusters alone. They only waste space, and a QEMU that is killed in mid-write may leave one.
    const { status, stderr } = spawnSync('qemu-img', ['check', diskOf(disk)], { encoding: 'utf8' });
    expect([0, 3]).toContain(status);
    expect(stderr).not.toMatch(/error/i);
  }
});
