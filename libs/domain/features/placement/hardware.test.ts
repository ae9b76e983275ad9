import { reasonFields } from '../../basics/reason';
import {
  type HardwareOffer,
  type HostProfile,
  type InstanceRequest,
  whyUnplaced,
  demandOf,
  hasNicOnRootBus,
  upcast,
} from '../..';
import { Replica, World } from '../../world.testing';

const OLDER: HardwareOffer = { cpus: ['Haswell-v2', 'Westmere-v1'], machines: ['pc-q35-7.2'], processor: 'Xeon E5' };
const NEWER: HardwareOffer = {
  cpus: ['Icelake-Server-v6', ...OLDER.cpus],
  machines: ['pc-q35-10.0', 'pc-q35-7.2'],
  processor: 'Xeon Gold',
};
const AGENT: Partial<HostProfile> = {
  drivers: ['qemu'],
  accelerator: 'kvm',
  features: ['shared-storage', 'fencing', 'migration', 'jobs'],
};

/** A host with no offer has the agent of 0.1.0. */
class Fleet extends World {
  constructor(hosts: Record<string, HardwareOffer | undefined>) {
    super();
    const content = { digest: 'sha256:0', sizeBytes: 1, virtualMiB: 1, format: 'qcow2' } as const;
    this.must({ type: 'StoreImage', project: 'default', name: 'base', content, replace: false });
    for (const [name, hardware] of Object.entries(hosts))
      this.addHost(name, { ...AGENT, ...(hardware && { hardware }) });
  }

  boot(name: string, host: string, request: Partial<InstanceRequest> = {}) {
    return this.launch(name, { driver: 'qemu', image: 'base', storage: 'shared', ...request }, host);
  }

  upgrade(host: string, hardware: HardwareOffer) {
    this.must({ type: 'ReportHost', host, profile: { ...this.host(host).profile!, hardware }, runs: [], purged: [] });
  }

  halt(name: string) {
    this.act('Stop', name);
    this.report(name, 'exited');
  }

  bootAgain(name: string, host: string) {
    this.act('Start', name);
    expect(this.place(name, host)).toEqual(['instance.placed']);
    this.report(name, 'running');
    return this.instance(name).hardware;
  }

  suspendAndResume(name: string) {
    this.act('Suspend', name);
    this.report(name, 'suspended');
    this.act('Resume', name);
  }
}

const refusal = (words: string) => ({ code: 'no-room', detail: expect.stringContaining(words) });
const disk = (name: string) => ({ name, sizeMiB: 1 });

test.each([
  ['tpm', { tpm: true }, 'swtpm'],
  ['secure-boot', { secureBoot: true }, 'ovmf'],
])('a host without %s is passed over by placement and migration, with what it lacks', (feature, asked, remedy) => {
  const fleet = new Fleet({});
  fleet.addHost('bare', { ...AGENT, hardware: OLDER, features: [...AGENT.features!, 'volumes', 'uefi'] });
  fleet.addHost('full', { ...AGENT, hardware: OLDER, features: [...AGENT.features!, 'volumes', 'uefi', feature] });
  const lacking = refusal(`lacks the feature ${feature} (it needs the package ${remedy}`);
  fleet.boot('a', 'full', { firmware: 'uefi', ...asked });
  expect(fleet.act('Migrate', 'a', { host: 'bare' })).toMatchObject(lacking);
  fleet.halt('a');
  fleet.act('Start', 'a');
  expect(fleet.place('a', 'bare')).toMatchObject(lacking);
});

test('the default is the best CPU model and machine type that all hosts of the pool offer', () => {
  const fleet = new Fleet({ old: OLDER, new: NEWER });
  expect(fleet.boot('a', 'new').hardware).toMatchObject({ version: 2, cpu: 'Haswell-v2', machine: 'pc-q35-7.2' });
  expect(fleet.act('Migrate', 'a', { host: 'old' })).toEqual(['instance.migrating']);

  fleet.must({ type: 'ChangeHost', host: 'old', changes: { cpuPool: 'legacy' } });
  expect(fleet.boot('b', 'new').hardware).toMatchObject({ cpu: 'Icelake-Server-v6', machine: 'pc-q35-10.0' });
  expect(fleet.cluster.copy().hosts).toEqual(new Replica(fleet).cluster.hosts);
});

test('the default is fixed at the first placement, until it is asked for again', () => {
  const fleet = new Fleet({ old: OLDER, new: NEWER });
  const first = fleet.boot('a', 'new').hardware;
  fleet.upgrade('old', NEWER);
  fleet.halt('a');
  expect(fleet.bootAgain('a', 'new')).toEqual(first);
  for (const cpu of ['host', null]) fleet.act('Change', 'a', { changes: { cpu } });
  fleet.halt('a');
  expect(fleet.bootAgain('a', 'new')).toEqual(first);
  fleet.halt('a');
  fleet.act('Change', 'a', { changes: { cpu: null } });
  expect(fleet.bootAgain('a', 'new')).toEqual({ ...first, cpu: 'Icelake-Server-v6' });
});

test('a host that lacks the model takes neither a migration nor a boot, unless anyCpu lets the boot choose again', () => {
  const fleet = new Fleet({ new: NEWER });
  fleet.boot('a', 'new');
  fleet.addHost('old', { ...AGENT, hardware: OLDER });
  const lacking = refusal('does not offer the CPU model Icelake-Server-v6');
  expect(fleet.act('Migrate', 'a', { host: 'old' })).toMatchObject(lacking);
  fleet.halt('a');
  fleet.act('Start', 'a');
  expect(fleet.place('a', 'old')).toMatchObject(lacking);
  fleet.act('Change', 'a', { changes: { anyCpu: true } });
  expect(fleet.bootAgain('a', 'old')).toMatchObject({ cpu: 'Haswell-v2', machine: 'pc-q35-7.2' });
});

test('a model that no host offers leaves the instance pending, with that reason', () => {
  const fleet = new Fleet({ new: NEWER });
  fleet.create('a', { driver: 'qemu', image: 'base', cpu: 'EPYC-v4' });
  expect(reasonFields(whyUnplaced(fleet.cluster, demandOf(fleet.cluster, fleet.instance('a')))).reason).toMatch(
    /the CPU model EPYC-v4/,
  );
});

test.each([
  ['asked for it', NEWER, { cpu: 'host' }],
  ['was booted by 0.1.0', undefined, {}],
])("a guest that has the host's own processor, as it %s, moves only to a like one", (_, offer, request) => {
  const fleet = new Fleet({ source: offer, like: NEWER, unlike: { ...NEWER, processor: 'EPYC' } });
  fleet.boot('a', 'source', request);
  fleet.upgrade('source', NEWER);
  const unlike = refusal('its processor is EPYC, and the guest has the cpu "host" of Xeon Gold');
  expect(fleet.act('Migrate', 'a', { host: 'unlike' })).toMatchObject(unlike);
  fleet.suspendAndResume('a');
  expect(fleet.place('a', 'unlike')).toMatchObject(unlike);
  expect(fleet.place('a', 'like')).toEqual(['instance.placed']);
});

test('a disk that is added moves no other device, and comes before the seed', () => {
  const fleet = new Fleet({ new: NEWER });
  const before = {
    agent: '00:01.0',
    'disk:root': '00:02.0',
    'nic:0': '01:04.0',
    seed: '00:19.0',
    rng: '00:1a.0',
    display: '00:1b.0',
    tablet: '00:1d.0',
  };
  expect(fleet.boot('a', 'new').hardware).toHaveProperty('devices', before);
  fleet.halt('a');
  fleet.act('Change', 'a', { changes: { disks: [disk('data')] } });
  expect(fleet.bootAgain('a', 'new')).toHaveProperty('devices', { ...before, 'disk:data': '00:0c.0' });
});

test('the guest of an image that 0.1.0 stored, or of a copy of that, finds its NIC where 0.1.0 had it', () => {
  const fleet = new Fleet({ new: NEWER });
  const content = { digest: 'sha256:1', sizeBytes: 1, virtualMiB: 1, format: 'qcow2' } as const;
  const { data } = upcast({ type: 'image.stored', stream: 'image/old', schema: 1, data: content });
  fleet.must({ type: 'StoreImage', project: 'default', name: 'old', content, replace: false, ...data });
  fleet.must({ type: 'CopyImage', project: 'default', image: 'old', name: 'copy' });
  fleet.must({ type: 'DeleteImage', project: 'default', image: 'old' });
  const guest = fleet.boot('a', 'new', { image: 'copy', nics: [{}, {}] });
  expect(guest.hardware).toMatchObject({ devices: { 'nic:0': '00:04.0', 'nic:1': '01:05.0' } });
  expect([hasNicOnRootBus(guest), hasNicOnRootBus(fleet.boot('b', 'new'))]).toEqual([true, false]);
});

test('a guest of 0.1.0 migrates and resumes as version 1, and its next boot from cold moves no NIC or disk', () => {
  const fleet = new Fleet({ old: undefined, new: NEWER });
  fleet.boot('a', 'old', { disks: [disk('data')], nics: [{}, {}] });
  fleet.act('Migrate', 'a', { host: 'new' });
  fleet.finishMigration('a');
  fleet.suspendAndResume('a');
  fleet.place('a', 'new');
  fleet.report('a', 'running');
  expect(fleet.instance('a')).toMatchObject({ state: 'running', hardware: { version: 1 } });

  fleet.halt('a');
  fleet.act('Change', 'a', { changes: { disks: [disk('logs')] } });
  fleet.must({ type: 'TakeSnapshot', project: 'default', instance: 'a', snapshot: 'made' });
  fleet.endJob('a');
  expect(fleet.bootAgain('a', 'new')).toMatchObject({
    version: 2,
    machine: 'pc-q35-7.2',
    devices: {
      'disk:root': '00:02.0',
      'disk:data': '00:03.0',
      'nic:0': '00:05.0',
      'nic:1': '00:06.0',
      'disk:logs': '00:0c.0',
    },
  });
});

test.each([
  [1, undefined],
  [2, OLDER],
])('a QEMU that has dropped the machine type of a guest of version %i takes it only from cold', (_, offer) => {
  const fleet = new Fleet({ old: offer, like: offer, latest: { ...NEWER, machines: ['pc-q35-14.0'] } });
  fleet.boot('a', 'old');
  const lacking = refusal('its QEMU lacks the machine type pc-q35-7.2');
  expect(fleet.act('Migrate', 'a', { host: 'latest' })).toMatchObject(lacking);
  fleet.suspendAndResume('a');
  expect(fleet.place('a', 'latest')).toMatchObject(lacking);
  expect(fleet.place('a', 'like')).toEqual(['instance.placed']);
  fleet.report('a', 'running');
  fleet.halt('a');
  expect(fleet.bootAgain('a', 'latest')).toMatchObject({ version: 2, machine: 'pc-q35-14.0' });
});

test('the most disks and NICs all get addresses of their own, and leave the spare slots free', () => {
  const fleet = new Fleet({ old: undefined, new: NEWER });
  const eight = Array.from({ length: 8 }, (_, index) => disk(`d${index}`));
  fleet.boot('a', 'old', { disks: eight.slice(0, 4), nics: eight.map(() => ({})) });
  fleet.halt('a');
  fleet.act('Change', 'a', { changes: { disks: eight } });
  const hardware = fleet.bootAgain('a', 'new');
  const addresses = Object.values(hardware?.version === 2 ? hardware.devices : {}).sort();
  expect([new Set(addresses).size, addresses.at(-1)]).toEqual([22, '00:1d.0']);
});

test('an agent that offers no hardware takes new instances, and no guest that has run with version 2', () => {
  const fleet = new Fleet({ old: undefined, new: NEWER });
  expect(fleet.boot('plain', 'old')).toMatchObject({ state: 'running', hardware: { version: 1 } });
  fleet.boot('a', 'new');
  expect(fleet.act('Migrate', 'a', { host: 'old' })).toMatchObject(refusal('its agent cannot build'));
  fleet.halt('a');
  fleet.act('Start', 'a');
  expect(fleet.place('a', 'old')).toMatchObject(refusal('its agent cannot build'));
});

test('an adopted guest keeps the hardware and the identity that it runs with', () => {
  const fleet = new Fleet({ new: NEWER });
  const hardware = { ...fleet.boot('a', 'new', { cpu: 'Westmere-v1' }).hardware! };
  const identity = { uuid: '01234567-89ab-4def-8123-456789abcdef', cloudInitId: 'first' };
  const guest = { name: 'found', hardware, identity };
  fleet.must({ type: 'AdoptRun', host: 'new', instance: 'unknown', report: { run: 'r', state: 'running' }, guest });
  expect(fleet.instance('found')).toMatchObject({ hardware, identity, defaultCpu: 'Westmere-v1' });
});
