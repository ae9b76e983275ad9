import { reasonFields } from '../../basics/reason';
import { checkRole, demandOf, erasuresAfter, type InstanceRequest, whyUnplaced } from '../..';
import { ableWorld, Replica, World } from '../../world.testing';

const LAN = { name: 'lan', bridge: 'br0', cidr: '10.1.0.0/24' };

function given(request: Partial<InstanceRequest>) {
  const world = new World();
  for (const host of ['h1', 'h2']) world.addHost(host, { diskFreeMiB: 1000, features: ['shared-storage', 'fencing'] });
  for (const [name, virtualMiB] of Object.entries({ small: 10, large: 50 })) {
    const content = { digest: `sha256:${name}`, sizeBytes: 1, virtualMiB, format: 'qcow2' } as const;
    world.must({ type: 'StoreImage', project: 'default', name, content, replace: false });
  }
  world.must({ type: 'CreateNetwork', request: LAN });
  expect(world.create('web', { image: 'small', ...request })).toEqual(['instance.created']);
  const change = (changes: object) => world.act('Change', 'web', { changes, merge: true });
  const halt = () => [world.act('Stop', 'web'), world.report('web', 'exited')];
  const boot = () => [world.act('Start', 'web'), world.place('web'), world.report('web', 'running')];
  return { world, change, halt, boot, web: () => world.instance('web') };
}

test.each<[string, Partial<InstanceRequest>, object]>([
  ['too large a disk', { diskMiB: 512_000 }, { diskMiB: 500 }],
  ['too large an extra disk', { disks: [{ name: 'a', sizeMiB: 512_000 }] }, { disks: [{ name: 'a', sizeMiB: 5 }] }],
  ['a disk too many', { disks: [{ name: 'a', sizeMiB: 512_000 }] }, { removeDisks: ['a'] }],
  ['too many cores', { cores: 64 }, { cores: 1 }],
  ['a host label', { hostLabels: { rack: 'none' } }, { hostLabels: { rack: null } }],
  ['a driver that no host has', { driver: 'qemu' }, { driver: 'sim' }],
  ['a bridge that no host has', { nics: [{ network: 'lan' }] }, { nics: [{}] }],
])('an instance that waits because of %s is mended while it waits', (_, request, changes) => {
  const { world, change, web } = given(request);
  expect(reasonFields(whyUnplaced(world.cluster, demandOf(world.cluster, web()))).reason).toMatch(/^no host fits/);
  expect(change(changes)).toEqual(['instance.changed']);
  expect(world.place('web')).toEqual(['instance.placed']);
});

test('a pin changes while there is no run, but not away from local disks, and comes off at any time', () => {
  const { change, boot, halt, web } = given({ host: 'h2' });
  expect(change({ host: 'h9' })).toMatchObject({ code: 'not-found', field: 'host' });
  change({ host: 'h1' });
  boot();
  expect(change({ host: 'h2' })).toMatchObject({ code: 'wrong-state' });
  change({ host: null });
  expect(web()).toMatchObject({ state: 'running', run: { host: 'h1' }, spec: { host: null } });
  halt();
  expect(change({ host: 'h2' })).toMatchObject({ detail: expect.stringContaining('its local disks are on h1') });
});

test('a disk is never smaller than its image, and follows another image unless it was given a size', () => {
  const { change, web } = given({});
  expect(change({ diskMiB: 9 })).toMatchObject({ field: 'diskMiB' });
  expect(change({ image: 'large', diskMiB: 20 })).toMatchObject({ field: 'diskMiB' });
  const sizeAfter = (changes: object) => (change(changes), web().spec.diskMiB);
  expect([{ image: 'large' }, { image: 'small' }, { diskMiB: 70 }, { image: 'large' }].map(sizeAfter)).toEqual([
    50, 10, 70, 70,
  ]);
  expect(web().spec.imageDigest).toBe('sha256:large');
});

test('what a host may have made does not shrink, and what was asked for since then can', () => {
  const { change, boot, halt, web } = given({ diskMiB: 100, disks: [{ name: 'old', sizeMiB: 10 }] });
  boot();
  halt();
  change({
    diskMiB: 500,
    disks: [
      { name: 'new', sizeMiB: 400 },
      { name: 'slip', sizeMiB: 1 },
    ],
  });
  expect(change({ diskMiB: 99 })).toMatchObject({ field: 'diskMiB' });
  expect(change({ removeDisks: ['none'] })).toMatchObject({ field: 'removeDisks' });
  change({ diskMiB: 200, disks: [{ name: 'new', sizeMiB: 40 }], removeDisks: ['slip'] });
  expect(web().spec).toMatchObject({ diskMiB: 200, disks: [{ name: 'old' }, { name: 'new', sizeMiB: 40 }] });
  boot();
  halt();
  expect(change({ diskMiB: 199 })).toMatchObject({ field: 'diskMiB' });
  expect(change({ disks: [{ name: 'new', sizeMiB: 39 }] })).toMatchObject({ field: 'disks' });
});

test.each([{ image: 'large' }, { storage: 'shared' }, { sshKeys: ['ssh-ed25519 AAAA'] }, { userData: 'other' }])(
  '%j is taken before a first placement, and refused after even a failed one',
  (changes) => {
    expect(given({}).change(changes)).toEqual(['instance.changed']);
    const { world, change } = given({});
    world.place('web');
    world.report('web', 'failed');
    expect(change(changes)).toMatchObject({ code: 'wrong-state', field: Object.keys(changes)[0] });
  },
);

test('to ask a running instance for what it has changes nothing', () => {
  const request = { image: 'small', storage: 'local', nics: [{}], userData: 'x', host: 'h1', role: 'vm' } as const;
  const { change, boot } = given(request);
  boot();
  expect(change(request)).toEqual([]);
});

test('ha takes shared storage while it can, and keeps it', () => {
  const { change, web } = given({});
  change({ ha: true });
  expect([web().spec.storage, change({ storage: 'local' })]).toMatchObject(['shared', { field: 'ha' }]);
});

test('a NIC that stays keeps its address, one that goes frees it, and a member gets no bridge this way', () => {
  const { world, change, web } = given({ nics: [{ network: 'lan' }] });
  const [nic] = web().spec.nics;
  change({ nics: [{ network: 'lan' }, {}] });
  expect(web().spec.nics).toMatchObject([nic, { network: 'default' }]);
  expect(world.create('db', { nics: [nic!] })).toMatchObject({ code: 'in-use' });
  change({ nics: [{}] });
  expect(world.create('db', { nics: [nic!] })).toEqual(['instance.created']);
  const command = {
    type: 'ChangeInstance',
    project: 'default',
    instance: 'web',
    changes: { nics: [{ network: 'lan' }] },
  } as const;
  expect(checkRole(world.cluster, 'member', command)?.refusal.field).toBe('nics[0].network');
  const adding = { ...command, changes: { addNics: command.changes.nics } };
  expect(checkRole(world.cluster, 'member', adding)?.refusal.field).toBe('addNics[0].network');
});

test('new user data stays private, and the old is erased', () => {
  const { world, change, web } = given({ userData: 'old secret' });
  const replica = new Replica(world);
  change({ userData: 'new secret' });
  const event = world.log.at(-1)!;
  expect([web().secrets.userData, JSON.stringify(event.data).includes('secret')]).toEqual(['new secret', false]);
  expect(erasuresAfter(event, replica.catchUp()[0]!)).toMatchObject([{ field: 'userData', upTo: event.position - 1 }]);
});

test('an instance with saved memory keeps its size and its disks, even while it waits for a host', () => {
  const world = ableWorld('h1');
  world.launch('web');
  world.act('Suspend', 'web');
  world.report('web', 'suspended');
  world.act('Resume', 'web');
  expect(world.instance('web').state).toBe('pending');
  world.act('Change', 'web', { changes: { memoryMiB: 128 } });
  expect(demandOf(world.cluster, world.instance('web')).memoryMiB).toBe(256);
  expect(world.act('Change', 'web', { changes: { diskMiB: 512 } })).toMatchObject({
    code: 'wrong-state',
    detail: expect.stringContaining('discards its saved memory'),
  });
});

test('a suspended instance whose host port was taken meanwhile resumes with another port', () => {
  const world = ableWorld('h1');
  const at = (hostPort: number) => ({ forwards: [{ guestPort: 80, hostPort }] });
  world.launch('web', at(8080));
  world.act('Suspend', 'web');
  world.report('web', 'suspended');
  world.launch('rival', at(8080));
  world.act('Resume', 'web');
  expect(world.place('web')).toMatchObject({ code: 'no-room' });
  expect(world.act('Change', 'web', { changes: at(8081) })).toEqual(['instance.changed']);
  world.place('web');
  expect(world.instance('web').state).toBe('resuming');
});
