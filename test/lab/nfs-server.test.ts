import { api, host1, host2, isReady, otherThan, shows, storage, useCluster } from './support/cluster';
import { Guest } from './support/guest';
import { patiently } from './support/machine';

useCluster();

const [shared, local] = [new Guest('shared'), new Guest('local')];
let boot: string;

async function expectUnharmed(): Promise<void> {
  await shared.expectJournal(await shared.writesOn());
  expect(await shared.answers()).toBe(boot);
  await Promise.all([host1, host2].map(isReady));
}

beforeAll(async () => {
  await shared.create({ ha: true });
  await shared.startJournal();
  boot = await shared.answers();
});

test('a host finds a disk that another has made just after it looked', async () => {
  const fresh = new Guest('fresh');
  await api.post('/v1/hosts/host1/cordon');
  const { id } = await fresh.ask({ storage: 'shared', host: host1.name });
  await host2.sh(`: </srv/drover/disks; test ! -e /srv/drover/disks/${id}-root.qcow2`);
  await api.post('/v1/hosts/host1/uncordon');
  await fresh.shows({ state: 'running' });
  await fresh.migrateTo(host2);
  await api.delete(fresh.path);
});

test('a restart of the NFS service kills no guest', async () => {
  await storage.sh('systemctl restart nfs-server');
  await expectUnharmed();
});

test('nor does a power cut of its machine, and the host gets its lock back', async () => {
  await storage.cutPower();
  await storage.powerOn();
  await expectUnharmed();
  expect(await storage.sh('cat /proc/locks')).toMatch(/POSIX +ADVISORY +READ .* 10\d \d+$/m);
});

test('a full export pauses the guest, which says why and loses nothing', async () => {
  const sum = await shared.sh('head -c 8000000 /dev/urandom | tee /run/data | md5sum');
  await storage.sh('fallocate -l 1T /srv/drover/filler || df --output=avail /srv/drover | grep -qx " *0"');
  await shared.sh(
    'setsid sh -c "sleep 2; cp /run/data /data && sync && touch /run/copied" </dev/null >/dev/null 2>&1 &',
  );
  await shared.shows({ state: 'paused', reason: expect.stringMatching(/full/) });
  await storage.sh('rm /srv/drover/filler');
  await patiently(() => shared.sh('test -e /run/copied'));
  await expectUnharmed();
  expect(await shared.sh('md5sum </data')).toBe(sum);
});

test('an export that hangs blocks its own guests, and no other', async () => {
  const host = await shared.machine();
  await storage.setCable('out');
  await shows(`/v1/hosts/${host.name}`, { state: 'up', storageFault: expect.stringMatching(/does not answer/) });
  await local.create({ host: host.name });
  await local.startJournal();
  await local.does('stop', 'stopped');
  await storage.setCable('in');
  await expectUnharmed();
});

test('a host that was cut off from the server for longer than its lease keeps its locks', async () => {
  const host = await shared.machine();
  // Its frames go astray in silence. A blackhole route gives EINVAL, on which Linux's client gives up the mount for good.
  const neighbour = `${storage.address} dev eth0`;
  await host.sh(`ip neigh replace ${neighbour} lladdr 02:00:00:00:00:01; sleep 60; ip neigh del ${neighbour}`);
  await expectUnharmed();
});

test('a host that boots long before the server waits for its mount', async () => {
  const host = otherThan(await shared.machine());
  await host.sh('sync');
  await Promise.all([storage.setCable('out'), host.cutPower()]);
  await host.powerOn();
  expect(await host.sh('sleep 130; systemctl is-active srv-drover.mount || true')).toBe('activating\n');
  await storage.setCable('in');
  await patiently(() => host.sh('systemctl is-active drover-agent && test -d /srv/drover/fencing'));
  await expectUnharmed();
});

test('doctor passes the mount of the guide', async () => {
  expect(await host1.sh('drover doctor --for agent --shared-dir /srv/drover')).toMatch(/NFS 4/);
});

test('with recover_lost_locks, doctor fails and the host takes no ha guests', async () => {
  const setTo = (value: string) => host2.sh(`echo ${value} >/sys/module/nfs/parameters/recover_lost_locks`);
  await setTo('Y');
  await expect(host2.sh('drover doctor --for agent --shared-dir /srv/drover')).rejects.toThrow(/recover_lost_locks/);
  await shows('/v1/hosts/host2', { fencingFault: expect.stringMatching(/recover_lost_locks/) });
  expect((await api.get('/v1/hosts/host2')).features).not.toContain('fencing');
  await setTo('N');
  await isReady(host2);
});
