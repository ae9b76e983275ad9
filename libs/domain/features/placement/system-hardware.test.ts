import { hardwareSchema } from '#libs/control/protocol/hardware';
import type { InstanceRequest } from '../..';
import { World } from '../../world.testing';

const OFFER = { cpus: ['Westmere-v1'], machines: ['pc-q35-7.2'], processor: 'any' } as const;
const FEATURES = ['shared-storage', 'migration', 'jobs', 'volumes', 'uefi', 'secure-boot', 'tpm'];

class Fleet extends World {
  constructor() {
    super();
    const content = { digest: 'sha256:0', sizeBytes: 1, virtualMiB: 1, format: 'qcow2' } as const;
    this.must({ type: 'StoreImage', project: 'default', name: 'base', content, replace: false });
    const agent = { drivers: ['qemu'], features: FEATURES, accelerator: 'kvm' };
    this.addHost('tokyo', { ...agent, hardware: { ...OFFER, zone: 'Asia/Tokyo' } });
    this.addHost('lima', { ...agent, hardware: { ...OFFER, zone: 'America/Lima' } });
    this.addHost('emulating', { ...agent, accelerator: 'emulated', hardware: OFFER });
    this.addHost('old', agent);
  }

  ask(request: Partial<InstanceRequest>) {
    return this.create('a', { driver: 'qemu', image: 'base', storage: 'shared', memoryMiB: 256, ...request });
  }

  bootOn(host: string) {
    expect(this.place('a', host)).toEqual(['instance.placed']);
    this.report('a', 'running');
    return hardwareSchema.parse(this.instance('a').hardware);
  }

  rebootOn(host: string, changes: object = {}) {
    this.act('Stop', 'a');
    this.report('a', 'exited');
    expect(this.act('Change', 'a', { changes })).toBeInstanceOf(Array);
    this.act('Start', 'a');
    return this.bootOn(host);
  }
}

function fleetWith(request: Partial<InstanceRequest>): Fleet {
  const fleet = new Fleet();
  expect(fleet.ask(request)).toContain('instance.created');
  return fleet;
}

const disksNamed = (names: string) => [...names].map((name) => ({ name, sizeMiB: 1 }));

test.each([
  [{ secureBoot: true, firmware: 'bios' }, 'secureBoot'],
  [{ os: 'windows', tpm: true, firmware: 'bios' }, 'tpm'],
  [{ clockZone: 'Mars/Olympus' }, 'clockZone'],
] as const)('%j is refused, by the field at fault', (request, field) => {
  expect(new Fleet().ask(request)).toMatchObject({ code: 'invalid', field });
});

test('a change leaves no Secure Boot or TPM on a BIOS, and picks no defaults', () => {
  const fleet = fleetWith({ os: 'windows' });
  const change = (changes: object) => fleet.act('Change', 'a', { changes });
  expect(change({ firmware: 'bios' })).toMatchObject({ code: 'invalid', field: 'secureBoot' });
  expect(change({ firmware: 'bios', secureBoot: false, tpm: false, os: 'linux' })).toEqual(['instance.changed']);
  expect(change({ tpm: true })).toMatchObject({ code: 'invalid', field: 'tpm' });
  expect(fleet.instance('a').spec).toMatchObject({ diskBus: 'sata', nicModel: 'e1000e' });
});

test('Windows keeps the zone of its first host wherever it boots, until it is given one', () => {
  const fleet = fleetWith({ os: 'windows' });
  expect(fleet.bootOn('tokyo').clockZone).toBe('Asia/Tokyo');
  expect(fleet.rebootOn('lima').clockZone).toBe('Asia/Tokyo');
  expect(fleet.rebootOn('lima', { clockZone: 'Europe/Oslo' }).clockZone).toBe('Europe/Oslo');
  expect(Object.keys(fleet.rebootOn('lima', { os: 'linux', clockZone: null }))).not.toContain('clockZone');
});

test('Windows gets the enlightenments that its host can give, and other systems none', () => {
  const basic = ['relaxed', 'vapic', 'spinlocks', 'time', 'runtime'];
  const fleet = fleetWith({ os: 'windows' });
  expect(fleet.bootOn('emulating').hyperv).toEqual(basic);
  expect(fleet.rebootOn('lima').hyperv).toEqual([...basic, 'vpindex', 'synic', 'stimer', 'tlbflush', 'ipi']);
  expect(fleet.rebootOn('lima', { os: 'other' }).hyperv).toBeUndefined();
});

test.each<Partial<InstanceRequest>>([
  { os: 'other' },
  { diskBus: 'scsi' },
  { nicModel: 'e1000e' },
  { clockZone: 'UTC' },
  { cloudInit: false },
  { bootOrder: ['network', 'disk'] },
])('an agent that would ignore %j is passed over', (request) =>
  expect(fleetWith(request).place('a', 'old')).toMatchObject({ code: 'no-room' }),
);

describe('the machine that an image remembers', () => {
  const machine = {
    os: 'other',
    diskBus: 'sata',
    nicModel: 'e1000e',
    secureBoot: false,
    tpm: false,
    clockZone: null,
  } as const;
  const store = (fleet: Fleet, digest: string, more: object = {}) => {
    const content = { digest, sizeBytes: 1, virtualMiB: 1, format: 'qcow2' } as const;
    fleet.must({ type: 'StoreImage', project: 'default', name: 'made', content, replace: true, ...more });
    return fleet.cluster.images.named('made', 'default')[0]?.machine;
  };

  test('goes with its content, and follows a capture of the same bytes', () => {
    const fleet = new Fleet();
    store(fleet, 'sha256:1', { machine });
    expect(store(fleet, 'sha256:1', { machine: { ...machine, diskBus: 'scsi' } })?.diskBus).toBe('scsi');
    expect(store(fleet, 'sha256:2')).toBeUndefined();
  });

  test('comes and goes with a change of image, but for what is asked for', () => {
    const fleet = fleetWith({ diskBus: 'scsi' });
    store(fleet, 'sha256:1', { machine });
    fleet.act('Change', 'a', { changes: { image: 'made' } });
    expect(fleet.instance('a').spec).toMatchObject({ ...machine, diskBus: 'scsi' });
    fleet.act('Change', 'a', { changes: { image: 'base', os: 'windows' } });
    expect(fleet.instance('a').spec).toMatchObject({ os: 'windows', diskBus: 'scsi', nicModel: 'virtio' });
  });
});

test('a second SATA controller comes with the seventh disk, and a change of bus moves nothing but the disks', () => {
  const fleet = fleetWith({ disks: disksNamed('abcde') });
  const { devices: virtio } = fleet.bootOn('lima');
  const ports = (bus: string, names: string) =>
    Object.fromEntries(['root', ...names].map((name, port) => [`disk:${name}`, `${bus}:${port}`]));
  const sata = { ...virtio, ...ports('sata', 'abcde'), 'sata-0': '00:17.0' };
  expect(fleet.rebootOn('lima', { diskBus: 'sata' }).devices).toEqual(sata);
  const more = { ...sata, ...ports('sata', 'abcdefgh'), 'sata-1': '00:18.0' };
  expect(fleet.rebootOn('lima', { disks: disksNamed('fgh') }).devices).toEqual(more);
  const scsi = { ...virtio, ...ports('scsi', 'abcdefgh'), 'scsi-0': '00:16.0' };
  expect(fleet.rebootOn('lima', { diskBus: 'scsi' }).devices).toEqual(scsi);
  expect(fleet.rebootOn('lima', { diskBus: 'virtio' }).devices).toMatchObject(virtio);
});

test('a SATA disk leaves only a stopped guest, and the others keep their ports', () => {
  const fleet = fleetWith({ diskBus: 'sata', disks: disksNamed('ab') });
  const detach = () => fleet.send({ type: 'DetachVolume', project: 'default', volume: 'a.a' });
  fleet.bootOn('lima');
  expect(detach()).toMatchObject({ code: 'wrong-state', detail: expect.stringMatching(/SATA.*Stop it first/) });
  fleet.act('Stop', 'a');
  fleet.report('a', 'exited');
  expect(detach()).toContain('instance.disks-changed');
  fleet.act('Start', 'a');
  expect(fleet.bootOn('lima').devices).toMatchObject({ 'disk:root': 'sata:0', 'disk:b': 'sata:2' });
});
