import { type NetworkSpec, requestOf } from '../..';
import { World } from '../../world.testing';

const LAN = { name: 'lan', bridge: 'br0', cidr: '10.1.0.0/29', gateway: '10.1.0.2' };

function given(request: Partial<NetworkSpec> = {}) {
  const world = new World();
  world.must({ type: 'CreateNetwork', request: { ...LAN, ...request } });
  return world;
}

const onLan = { nics: [{ network: 'lan' }] };
const nics = (world: World) => [...world.cluster.instances.values()].flatMap(({ spec }) => spec.nics);

test('addresses and MACs never clash, run out for all of a count or none, and are free again after a destroy', () => {
  const world = given();
  world.create('fixed', { nics: [{ network: 'LAN', address: '10.1.0.4' }] });
  expect(world.create('vm', { ...onLan, count: 5 })).toMatchObject({
    detail: 'nics[0].network: lan has no address left',
  });
  world.create('vm', { ...onLan, count: 4 });
  expect(nics(world).map(({ address }) => address!.at(-1))).toEqual(['4', '1', '3', '5', '6']);
  expect(new Set(nics(world).map(({ mac }) => mac)).size).toBe(5);
  world.act('Destroy', 'vm-2');
  world.create('next', onLan);
  expect(world.instance('next').spec.nics[0]!.address).toBe('10.1.0.3');
});

test.each([
  [{ nics: [{ mac: '52-54-00-00-00-0A' }] }, 'in-use', 'nics[0].mac'],
  [{ nics: [{ mac: '52:54:00:00:00:0b' }], count: 2 }, 'in-use', 'nics[0].mac'],
  [{ nics: [{ mac: '01:00:5e:00:00:01' }] }, 'invalid', 'nics[0].mac'],
  [{ nics: [{}, { network: 'lan', address: '10.1.0.1' }] }, 'in-use', 'nics[1].address'],
  [{ nics: [{ network: 'lan', address: '10.1.0.2' }] }, 'in-use', 'nics[0].address'],
  [{ nics: [{ network: 'lan', address: '10.1.0.7' }] }, 'invalid', 'nics[0].address'],
  [{ nics: [{ address: '10.0.2.9' }] }, 'invalid', 'nics[0].address'],
  [{ nics: [{ network: 'wan' }] }, 'not-found', 'nics[0].network'],
  [{ ...onLan, forwards: [{ guestPort: 80 }] }, 'invalid', 'forwards'],
])('%j is refused as %s', (request, code, field) => {
  const world = given();
  world.create('web', { nics: [{ network: 'lan', mac: '52:54:00:00:00:0a' }] });
  expect(world.create('other', request)).toMatchObject({ code, field });
});

test.each<[Partial<NetworkSpec>, string]>([
  [{ bridge: null, kind: 'bridge' }, 'bridge'],
  [{ kind: 'user' }, 'bridge'],
  [{ cidr: '10.2.0.1/24' }, 'cidr'],
  [{ cidr: '10.2.0.256/24' }, 'cidr'],
  [{ cidr: '10.2.0.0/31' }, 'cidr'],
  [{ cidr: '10.2.0.0/24' }, 'gateway'],
  [{ cidr: '10.0.0.0/8' }, 'cidr'],
  [{ projects: ['nobody'] }, 'projects'],
])('a second network with %j is refused for its %s', (request, field) => {
  expect(given().send({ type: 'CreateNetwork', request: { ...LAN, name: 'two', ...request } })).toMatchObject({
    field,
  });
});

test('a network with NICs on it keeps its wire and its life, but its name servers can change', () => {
  const world = given();
  world.create('web', onLan);
  expect(world.send({ type: 'ChangeNetwork', network: 'lan', changes: { vlan: 7 } })).toMatchObject({ code: 'in-use' });
  expect(world.send({ type: 'DeleteNetwork', network: 'lan' })).toMatchObject({ code: 'in-use' });
  expect(world.send({ type: 'ChangeNetwork', network: 'lan', changes: { dns: ['10.1.0.2'] } })).toEqual([
    'network.changed',
  ]);
  world.act('Destroy', 'web');
  expect(world.send({ type: 'DeleteNetwork', network: 'lan' })).toEqual(['network.deleted']);
});

test('a host without the bridge, or without VLANs, says so', () => {
  const world = given({ vlan: 7 });
  world.addHost('h1');
  world.create('web', onLan);
  expect(world.place('web')).toMatchObject({ detail: expect.stringMatching(/cannot tag VLANs.*lacks the bridge br0/) });
});

test('an import gets its old MAC and address back, unless the original still has them', () => {
  const world = given();
  world.create('web', onLan);
  const original = world.instance('web');
  const restore = (name: string) => {
    const blobs = { root: { digest: 'sha256:0', virtualMiB: 8 } };
    world.must({ type: 'ImportInstance', project: 'default', request: { ...requestOf(original), name }, blobs });
    return world.instance(name);
  };
  expect(restore('copy').spec.nics).toMatchObject([{ address: '10.1.0.3' }]);
  world.act('Destroy', 'web');
  expect(restore('web')).toMatchObject({ state: 'stopped', spec: { nics: original.spec.nics, diskMiB: 8 } });
});

describe('a wire that one project has', () => {
  let world: World;
  const create = (request: Partial<NetworkSpec>) =>
    world.send({ type: 'CreateNetwork', request: { name: 'two', bridge: 'br0', projects: ['lab'], ...request } });
  const change = (network: string, changes: object) => world.send({ type: 'ChangeNetwork', network, changes });
  const SHARED = { code: 'conflict', detail: expect.stringMatching(/lab would share the bridge br0.* with default/) };

  beforeEach(() => {
    world = given({ projects: ['default'] });
    world.must({ type: 'CreateProject', request: { name: 'lab' } });
  });

  test.each([null, 1])('is not given to another through a second network, with VLAN %s', (vlan) => {
    expect(create({ vlan })).toMatchObject(SHARED);
  });

  test('is not given to another by a change of VLAN or of projects', () => {
    expect(create({ vlan: 20 })).toEqual(['network.created']);
    expect(change('two', { vlan: null })).toMatchObject(SHARED);
    expect(change('two', { vlan: null, projects: [] })).toEqual(['network.changed']);
    expect(change('two', { projects: ['lab'] })).toMatchObject(SHARED);
  });

  test('is not handed on while its guests are there', () => {
    world.create('web', onLan);
    expect(change('lan', { projects: ['lab'] })).toMatchObject(SHARED);
    world.act('Destroy', 'web');
    expect(change('lan', { projects: ['lab'] })).toEqual(['network.changed']);
  });

  test('is shared once a network names both', () => {
    expect(change('lan', { projects: ['default', 'lab'] })).toEqual(['network.changed']);
    expect(create({})).toEqual(['network.created']);
  });
});

test('allowHost is for user networks', () => {
  const change = (network: string) => given().send({ type: 'ChangeNetwork', network, changes: { allowHost: ['::1'] } });
  expect([change('default'), change('lan')]).toMatchObject([['network.changed'], { field: 'allowHost' }]);
});
