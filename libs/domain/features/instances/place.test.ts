import { reasonFields } from '../../basics/reason';
import { demandOf, explainPlacement, type InstanceRequest, preferenceOf, whyUnplaced } from '../..';
import { World } from '../../world.testing';

test('a placement claims its room in the same step, and happens once', () => {
  const world = new World('h1', 'h2');
  world.create('web', { count: 2, memoryMiB: 3000 });
  expect(world.place('web-1')).toEqual(['instance.placed']);
  expect(world.place('web-1', 'h2')).toMatchObject({ code: 'wrong-state' });
  expect(world.place('web-2')).toEqual({
    code: 'no-room',
    detail: 'h1: too little memory (needs 3000 MiB, has 1096 MiB free)',
  });
});

test('a host takes its cores times its ratio', () => {
  const world = new World();
  world.addHost('h1', { cores: 3, coreRatio: 1.5 });
  world.create('big', { cores: 5 });
  world.create('web', { cores: 4 });
  expect([world.place('big'), world.place('web')]).toMatchObject([{ code: 'no-room' }, ['instance.placed']]);
});

test.each<[Partial<InstanceRequest>, string | null]>([
  [{ host: 'H2' }, 'the instance is pinned to h2'],
  [{ hints: { targetHost: 'h2' } }, 'the instance is pinned to h2'],
  [{ hints: { targetHost: 'h2', allowElsewhere: 'True' } }, null],
  [{ storage: 'shared' }, 'lacks the feature shared-storage'],
  [{ hostLabels: { rack: 'a' } }, 'lacks the label rack=a'],
  [{ apart: 'db' }, 'holds an instance with the same apart key'],
])('a request for %j is explained as: %s', (request, reason) => {
  const world = new World('h1', 'h2');
  world.launch('db', { apart: 'db' });
  world.create('web', request);
  const [h1] = explainPlacement(world.cluster, world.instance('web'));
  expect(h1).toEqual({ host: 'h1', fits: reason === null, reason, reasonCode: reason && expect.any(String) });
});

test('an instance is no obstacle to itself', () => {
  const world = new World('h1');
  const web = world.launch('web', { cores: 4, apart: 'web' });
  expect(explainPlacement(world.cluster, web)).toEqual([{ host: 'h1', fits: true, reason: null, reasonCode: null }]);
});

test("one project's apart key means nothing to another", () => {
  const world = new World('h1');
  world.launch('db', { apart: 'db' });
  world.must({ type: 'CreateProject', request: { name: 'other' } });
  world.create('db', { apart: 'db' }, 'other');
  const [other] = world.cluster.instances.named('db', 'other');
  expect(world.send({ type: 'PlaceInstance', instance: other!.id, host: 'h1' })).toEqual(['instance.placed']);
});

test('ha needs a host with both features', () => {
  const world = new World();
  world.addHost('h1', { features: ['shared-storage'] });
  world.addHost('h2', { features: ['shared-storage', 'fencing'] });
  world.create('web', { ha: true });
  expect([world.place('web'), world.place('web', 'h2')]).toMatchObject([{ code: 'no-room' }, ['instance.placed']]);
});

test.each([
  ['local', { code: 'no-room', detail: "h2: the instance's local disks are on h1" }],
  ['shared', ['instance.placed']],
] as const)('only local disks tie a stopped instance to its host: %s', (storage, outcome) => {
  const world = new World();
  for (const host of ['h1', 'h2']) world.addHost(host, { features: ['shared-storage'] });
  world.launch('web', { storage });
  world.report('web', 'exited');
  world.act('Start', 'web');
  expect(world.place('web', 'h2')).toEqual(outcome);
});

test('hints choose packing and a preferred host', () => {
  const world = new World('h1');
  world.create('web', { hints: { densePack: true, targetHost: 'h1', allowElsewhere: 1 } });
  expect(preferenceOf(world.cluster, world.instance('web'))).toEqual({ strategy: 'pack', prefer: 'h1', avoid: [] });
});

test('a wait for a host says what it waits for', () => {
  const world = new World();
  world.create('web', { cores: 5 });
  const why = () => reasonFields(whyUnplaced(world.cluster, demandOf(world.cluster, world.instance('web')))).reason;
  expect(why()).toBe('no host is registered');
  world.addHost('h1');
  expect(why()).toBe('no host fits. h1: too few cores (needs 5, has 4 free)');
  world.addHost('h2', { cores: 5 });
  expect(why()).toBeNull();
});
