import type { InstanceRequest } from '../..';
import { LIVE_FEATURE } from '../../values/live-change';
import { ENDPOINT, World } from '../../world.testing';
import { usedBy } from '../tenancy/quota';
import { pendingChangesOf } from './pending';

const FEATURES = ['migration', 'jobs', 'volumes', 'uefi'];
const hardware = { cpus: ['Westmere-v1'], machines: ['pc-q35-7.2'], processor: 'a processor' } as const;

function running(request: Partial<InstanceRequest> = {}, profile: object = {}) {
  const world = new World();
  const able = { features: [...FEATURES, LIVE_FEATURE], drivers: ['qemu'], hardware, bridges: ['br0'] };
  for (const host of ['h1', 'h2']) world.addHost(host, { ...able, ...profile });
  const content = { digest: `sha256:${'a'.repeat(64)}`, sizeBytes: 1, virtualMiB: 8, format: 'qcow2' } as const;
  world.must({ type: 'StoreImage', project: 'default', name: 'linux', content, replace: false });
  world.must({ type: 'CreateNetwork', request: { name: 'lan', bridge: 'br0', cidr: '10.9.0.0/24' } });
  world.launch('a', { driver: 'qemu', image: 'linux', memoryMiB: 1024, ...request });
  const guest = () => world.instance('a');
  return {
    world,
    guest,
    change: (changes: object) => world.act('Change', 'a', { changes }),
    /** Its host ends the step that is open. */
    finish: (outcome: object = {}) =>
      world.report('a', 'running', { changed: { attempt: guest().run!.change!.attempt, error: null, ...outcome } }),
    pending: () => Object.fromEntries(pendingChangesOf(world.cluster, guest()).map(({ field, why }) => [field, why])),
    held: (host = 'h1') => [world.cluster.instances.on(host).cores, world.cluster.instances.on(host).memoryMiB],
    billed: () => world.log.findLast(({ type }) => type.startsWith('instance.'))!.data,
    restart() {
      world.act('Restart', 'a');
      world.report('a', 'exited');
      world.place('a');
      world.report('a', 'running');
    },
  };
}

test('room and quota are held from the decision, and usage follows from the report of the host', () => {
  const { world, change, finish, held, billed, pending } = running();
  expect(change({ cores: 3, memoryMiB: 2048 })).toEqual(['instance.changed', 'instance.applying']);
  expect([held(), usedBy(world.cluster, 'default').cores]).toEqual([[3, 2048], 3]);
  expect(billed()).toMatchObject({ cores: 1, memoryMiB: 1024, meter: 'on' });
  expect(finish()).toEqual(['instance.applied', 'instance.applying']);
  expect(billed()).toMatchObject({ cores: 3, memoryMiB: 1024 });
  expect(finish()).toEqual(['instance.applied']);
  expect([billed(), pending()]).toEqual([expect.objectContaining({ cores: 3, memoryMiB: 2048 }), {}]);
  expect(world.instance('a').hardware).toMatchObject({ growth: { addedCores: 2, dimmsMiB: [1024] } });
});

test('growth is refused, with the numbers, if its host, the target of its migration or its quota lacks the room', () => {
  const { world, change } = running();
  expect(change({ cores: 5 })).toMatchObject({ code: 'no-room', detail: expect.stringContaining('needs 4, has 3') });
  world.launch('b', { driver: 'qemu', image: 'linux', cores: 3 }, 'h2');
  world.act('Migrate', 'a', { host: 'h2' });
  expect(change({ cores: 2 })).toMatchObject({ code: 'no-room', detail: expect.stringMatching(/^h2/) });
  world.must({ type: 'ChangeProject', project: 'default', quota: { memoryMiB: 1300 } });
  expect(change({ memoryMiB: 1152 })).toMatchObject({ code: 'quota-exceeded' });
});

test('less is pending and stays held, changing back clears it, and a restart applies it', () => {
  const { world, change, pending, held, billed, restart } = running({ cores: 2 });
  change({ cores: 1, firmware: 'uefi' });
  expect(pending()).toMatchObject({ cores: { code: 'change-needs-boot' }, firmware: { code: 'change-needs-boot' } });
  expect([held(), usedBy(world.cluster, 'default').cores, billed()]).toMatchObject([[2, 1024], 2, { cores: 2 }]);
  change({ firmware: 'bios' });
  expect(Object.keys(pending())).toEqual(['cores']);
  restart();
  expect([pending(), held(), billed()]).toEqual([{}, [1, 1024], expect.objectContaining({ cores: 1 })]);
});

test('to change back releases nothing while the host may still be adding it', () => {
  const { change, finish, held, pending } = running();
  change({ cores: 3 });
  change({ cores: 1 });
  expect([held(), pending()]).toMatchObject([[3, 1024], { cores: { code: 'change-under-way' } }]);
  finish();
  expect([held(), pending()]).toMatchObject([[3, 1024], { cores: { code: 'change-needs-boot' } }]);
});

test.each([
  [{}, 1200, [128], 'steps of 128 MiB'],
  [{ maxMemoryMiB: 1280 }, 2048, [256], 'room for 1280 MiB'],
  [{ memoryMiB: 256 }, 512, [], 'room for 256 MiB'],
])('a guest with %j that is to have %i MiB gets what it can take', (request, memoryMiB, dimmsMiB, why) => {
  const { guest, change, finish, pending } = running(request);
  change({ memoryMiB });
  if (guest().run!.change) finish();
  expect(guest().hardware).toMatchObject({ growth: { dimmsMiB } });
  expect(pending().memoryMiB).toMatchObject({ why: expect.stringContaining(why) });
});

test("a small guest has room to grow if its image says so, but not by the word of that image's successor", () => {
  const { world, guest, restart } = running({ memoryMiB: 128 });
  world.must({ type: 'ChangeImage', project: 'default', image: 'linux', maxMemoryMiB: 4096 });
  restart();
  expect(guest().hardware).toMatchObject({ growth: { maxMemoryMiB: 4096 } });
  const content = { digest: `sha256:${'b'.repeat(64)}`, sizeBytes: 1, virtualMiB: 8, format: 'qcow2' } as const;
  world.must({ type: 'StoreImage', project: 'default', name: 'linux', content, replace: true });
  world.must({ type: 'ChangeImage', project: 'default', image: 'linux', maxMemoryMiB: 4096 });
  restart();
  expect(guest().hardware).toMatchObject({ growth: { maxMemoryMiB: 128 } });
});

test.each([
  ['emulated', 1],
  ['kvm', 8],
])('with Secure Boot on a host that is %s, a guest has room for %i cores', (accelerator, maxCores) => {
  const { guest } = running({ secureBoot: true }, { accelerator, features: [...FEATURES, 'secure-boot'] });
  expect(guest().hardware).toMatchObject({ growth: { maxCores } });
});

test('a failure leaves the rest pending, and is tried again only when it is asked for again', () => {
  const { world, change, finish, pending, billed } = running();
  change({ cores: 4 });
  expect(finish({ error: 'no more', cores: 2 })).toEqual(['instance.apply-failed']);
  expect([pending(), billed()]).toMatchObject([{ cores: { code: 'change-failed', error: 'no more' } }, { cores: 2 }]);
  expect(world.report('a', 'running')).toEqual([]);
  expect(change({ cores: 4 })).toEqual(['instance.changed', 'instance.applying']);
  finish();
  expect(world.instance('a').hardware).toMatchObject({ growth: { addedCores: 3 } });
});

test('a report that is doubled, or is about an earlier step, changes nothing', () => {
  const { world, guest, change, finish } = running();
  change({ cores: 2, memoryMiB: 2048 });
  const changed = { attempt: guest().run!.change!.attempt, error: null };
  finish();
  expect(world.report('a', 'running', { changed })).toEqual([]);
});

test('a NIC from the middle keeps its address until the guest has let go, and the others keep their places', () => {
  const { world, guest, change, finish, restart } = running({ nics: [{}, { network: 'lan' }, {}] });
  const [, { mac, address }] = guest().spec.nics as [unknown, { mac: string; address: string }];
  const isTaken = () => [world.cluster.instances.hasMac(mac), world.cluster.instances.hasAddress('lan', address)];
  change({ removeNics: ['lan'] });
  expect(isTaken()).toEqual([true, true]);
  finish();
  expect(isTaken()).toEqual([false, false]);
  restart();
  const nics = [0, 2].map((number, subnet) => ({ number, subnet }));
  expect(guest().hardware).toMatchObject({ nics, devices: { 'nic:0': '01:04.0', 'nic:2': '01:06.0' } });
});

test('a list of NICs keeps the MAC of each that stays on its network, and to list one again calls off its removal', () => {
  const { world, guest, change, pending } = running({ nics: [{}, { network: 'lan' }] });
  const { nics } = guest().spec;
  world.act('Pause', 'a');
  change({ nics: [{ network: 'lan' }] });
  expect([guest().spec.nics, pending()]).toEqual([
    [nics[1]],
    { nics: { code: 'change-waits', until: 'it is unpaused' } },
  ]);
  change({ nics: [{}, { network: 'lan' }] });
  expect([guest().spec.nics, pending()]).toEqual([nics, {}]);
});

test.each([
  [{ removeNics: ['default'] }, 'invalid', 'several NICs are on default'],
  [{ removeNics: ['lan'] }, 'not-found', 'has no NIC'],
  [{ addNics: Array(7).fill({}) }, 'invalid', 'at most 8 NICs'],
  [{ addNics: [{}], nics: [] }, 'invalid', 'replaces them all'],
  [{ nics: [{ network: 'lan' }] }, 'invalid', 'need a NIC on a user network'],
  [{ cores: 3, maxCores: 2 }, 'invalid', 'less than its 3 cores'],
])('%j is refused', (changes, code, words) => {
  const { change } = running({ nics: [{}, {}], forwards: [{ guestPort: 80 }] });
  expect(change(changes)).toMatchObject({ code, detail: expect.stringContaining(words) });
});

test('a migration waits for the step that is open, and the next step for the migration', () => {
  const { world, guest, change, finish, pending, held } = running();
  change({ cores: 2, memoryMiB: 2048 });
  world.act('Migrate', 'a', { host: 'h2' });
  const begin = () => world.send({ type: 'BeginMigration', instance: guest().id });
  expect([guest().migration?.phase, begin(), held('h2')]).toMatchObject(['queued', { code: 'conflict' }, [2, 2048]]);
  expect(finish()).toEqual(['instance.applied']);
  expect(begin()).toEqual(['instance.migration-progressed']);
  expect(pending()).toEqual({ memoryMiB: { code: 'change-waits', until: 'its migration has ended' } });
  world.reportTarget('a', 'starting', { listening: ENDPOINT, received: true });
  world.reportTransfer('a', 'sent');
  expect(world.report('a', 'running')).toEqual(['instance.running', 'instance.applying']);
});

test('saved memory keeps its machine, and a stop that discards it leaves nothing pending', () => {
  const { world, guest, change, pending } = running({ cores: 2 });
  world.act('Suspend', 'a');
  world.report('a', 'suspended');
  change({ cores: 1, memoryMiB: 2048 });
  expect(guest().applied).toEqual({ cores: 2, memoryMiB: 1024 });
  expect(pending().memoryMiB).toEqual({ code: 'change-waits', until: 'it is resumed' });
  world.act('Stop', 'a');
  expect([guest().applied, usedBy(world.cluster, 'default').cores]).toEqual([null, 1]);
});

test('a snapshot with memory waits for no step, and a revert brings back what was pending then', () => {
  const { world, guest, change, finish } = running();
  const snapshot = { project: 'default', instance: 'a', snapshot: 's' };
  change({ cores: 2, firmware: 'uefi' });
  expect(world.send({ type: 'TakeSnapshot', ...snapshot, memory: true })).toMatchObject({ code: 'conflict' });
  finish();
  world.must({ type: 'TakeSnapshot', ...snapshot, memory: true });
  world.endJob('a');
  world.act('Stop', 'a');
  world.report('a', 'exited');
  world.must({ type: 'RevertSnapshot', ...snapshot });
  world.endJob('a');
  expect(guest()).toMatchObject({ state: 'suspended', applied: { firmware: 'bios' } });
});

test.each([
  ['a guest of version 1', { hardware: undefined }, 'version 1'],
  ['an agent that cannot', { features: FEATURES }, 'the agent of h1 cannot'],
])('with %s, all is pending', (_, profile, why) => {
  const { change, pending } = running({}, profile);
  expect(change({ cores: 2 })).toEqual(['instance.changed']);
  expect(pending().cores).toEqual({ code: 'change-needs-boot', why: expect.stringContaining(why) });
});

test('a guest that came from version 1 keeps the addresses of its NICs, and gives those up only at a boot', () => {
  const { world, guest, change, pending, restart } = running(
    { nics: [{ network: 'lan' }, {}] },
    { hardware: undefined },
  );
  change({ removeNics: ['lan'] });
  const profile = { ...world.host('h1').profile!, hardware };
  world.must({ type: 'ReportHost', host: 'h1', profile, runs: [], purged: [] });
  restart();
  expect(guest().hardware).toMatchObject({ version: 2, devices: { 'nic:1': '00:05.0' } });
  change({ removeNics: ['default'] });
  expect(pending().nics).toMatchObject({ code: 'change-needs-boot' });
});
