import { api, control, host1, host2, hosts, useCluster } from './support/cluster';
import { Guest } from './support/guest';
import { follow } from './support/guide';

useCluster();

const web = new Guest('web-1');

test("the guide's first guest boots, runs a command and moves", async () => {
  expect(await follow('deploy', ['Boot a guest'], { 'the control machine': [control] })).toMatch(/^Linux$/m);
  for (const { name } of hosts) expect(await api.get(`/v1/hosts/${name}`)).toMatchObject({ accelerator: 'kvm' });
  const answer = await api.post(`${web.path}/monitor`, { execute: 'query-kvm' });
  expect(answer.return).toMatchObject({ enabled: true });
});

test('its QEMU has its own user, the group of /dev/kvm, no capability, seccomp and Landlock', async () => {
  const host = await web.machine();
  const [status, kvm] = [await host.sh('cat /proc/$(pgrep ^qemu-system)/status'), await host.sh('stat -c %g /dev/kvm')];
  const fields = Object.fromEntries(status.split('\n').map((line) => line.split(/:\s+/).map((part) => part.trim())));
  expect(fields).toMatchObject({
    Uid: '7471\t7471\t7471\t7471',
    Groups: kvm.trim(),
    CapPrm: '0000000000000000',
    NoNewPrivs: '1',
    Seccomp: '2',
  });
  const filename = '/var/lib/dpkg/status';
  await host.sh(`runuser -u drover-qemu -- head -c 1 ${filename}`);
  const open = {
    execute: 'blockdev-add',
    arguments: { driver: 'file', 'node-name': 'x', 'read-only': true, filename },
  };
  await expect(api.post(`${web.path}/monitor`, open)).rejects.toThrow(/Permission denied/);
});

test('with the default CPU model, it moves both ways between different processors', async () => {
  const flagsOf = async (machine: { sh(script: string): Promise<string> }) =>
    (await machine.sh('grep -m 1 ^flags /proc/cpuinfo')).trim().split(' ');
  expect(await flagsOf(host1)).toContain('sse4_2');
  expect(await flagsOf(host2)).not.toContain('sse4_2');
  expect(await flagsOf(web)).not.toContain('sse4_2');
  const boot = await web.answers();
  await web.startJournal();
  for (const host of (await web.machine()) === host1 ? [host2, host1] : [host1, host2]) {
    await web.migrateTo(host);
    await web.expectJournal(await web.writesOn());
  }
  expect(await web.answers()).toBe(boot);
});

test('it is suspended, and resumes where it left off', async () => {
  const boot = await web.answers();
  await web.does('suspend', 'suspended');
  await web.does('resume', 'running');
  expect(await web.answers()).toBe(boot);
  await web.expectJournal(await web.writesOn());
});

test('a guest on a local disk moves with a copy of it', async () => {
  await api.delete(web.path);
  const local = new Guest('local');
  await local.create({ host: host1.name });
  await local.startJournal();
  await local.migrateTo(host2);
  await local.expectJournal(await local.writesOn());
  await api.delete(local.path);
});

test("a guest with its host's own CPU is refused a different processor, with the reason", async () => {
  const native = new Guest('native');
  await native.create({ cpu: 'host', host: host1.name, storage: 'shared' });
  expect(await native.sh('cat /proc/cpuinfo')).toContain('sse4_2');
  const { status, body } = await api.send('POST', `${native.path}/migrate`, { host: host2.name });
  expect({ status, body }).toMatchObject({ status: 409, body: { detail: expect.stringMatching(/processor/) } });
  await native.shows({ state: 'running', host: host1.name });
});
