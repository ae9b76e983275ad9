import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { api, control, isReady, LONG_TIMERS, otherThan, storage, useCluster } from './support/cluster';
import { Guest } from './support/guest';
import { type Machine, report } from './support/machine';

useCluster();

const db = new Guest('db');

const setLease = (seconds: number) =>
  storage.sh(`nfsconf --set nfsd lease-time ${seconds}; systemctl restart nfs-server`);

/** Gives the instance's events from the fault until it runs on the other host. */
async function failOver(fault: (host: Machine) => Promise<unknown>, figure: string): Promise<any[]> {
  const [host, boot, synced, after] = [
    await db.machine(),
    await db.answers(),
    await db.writesOn(),
    await api.position(),
  ];
  const began = performance.now();
  const elapsed = () => `${((performance.now() - began) / 1000).toFixed(1)} s`;
  await fault(host);
  await db.shows({ host: otherThan(host).name });
  const placed = elapsed();
  await db.shows({ state: 'running' });
  report(`${figure}: placed elsewhere after ${placed}, and running after ${elapsed()}`);
  expect(await db.answers()).not.toBe(boot);
  await db.expectJournal(synced);
  await db.startJournal();
  const events = (await api.events(after)).filter(({ subject }) => subject.startsWith('instance/'));
  expect(events.map(({ type }) => type)).not.toContain('drover.instance.failed');
  return events;
}

beforeAll(async () => {
  await api.patch('/v1/settings', { leaseMs: DEFAULT_SETTINGS.leaseMs });
  // A host may still hold a lease of the earlier length, and a fence would wait that out, with its margin.
  await Promise.all([db.create({ ha: true }), sleep(1.25 * LONG_TIMERS.leaseMs)]);
  await db.startJournal();
  await api.patch('/v1/settings', { hostTimeoutMs: DEFAULT_SETTINGS.hostTimeoutMs });
});

test("a guest fails over with every synced record when its host's power is cut", async () => {
  const host = await db.machine();
  await failOver(() => host.cutPower(), "A power cut, with the guide's NFS lease");
  await host.powerOn();
  await isReady(host);
});

test("with NFS's own lease, it waits for the dead host's lock, says so, and counts no failed start", async () => {
  await setLease(90);
  const host = await db.machine();
  const events = await failOver(() => host.cutPower(), 'A power cut, with an NFS lease of 90 s');
  expect(events.map(({ data }) => data.reasonCode)).toContain('waiting-for-disk-lock');
  await host.powerOn();
  await isReady(host);
  await setLease(15);
});

test('a host that reaches only its storage finds the mark in its slot, and ends the guest', async () => {
  const host = await db.machine();
  await failOver(() => host.sh(`ip route add blackhole ${control.address}`), 'A cut link to the control plane');
  expect(await host.sh('pgrep ^qemu-system || true')).toBe('');
  await host.sh(`ip route del blackhole ${control.address}`);
  await isReady(host);
});

test('writes that a cut-off host still had queued never land', async () => {
  const host = await db.machine();
  await failOver(() => host.setCable('out'), 'A pulled cable');
  await api.patch('/v1/settings', LONG_TIMERS);
  const synced = await db.writesOn();
  await db.does('stop', 'stopped');
  const diskOnServer = () => storage.sh('sha256sum /srv/drover/disks/*.qcow2; stat -c %y /srv/drover/disks/*.qcow2');
  const before = await diskOnServer();
  await host.setCable('in');
  await isReady(host);
  await host.sh('while pgrep ^qemu-system; do sleep 1; done; sync');
  expect(await diskOnServer()).toBe(before);
  await db.does('start', 'running');
  await db.answers();
  await db.expectJournal(synced);
  await db.does('stop', 'stopped');
  // With 3 it has found only clusters that a killed guest had taken and not used.
  expect(await host.sh('qemu-img check -q /srv/drover/disks/*.qcow2 || echo $?')).toMatch(/^(3\n)?$/);
});
