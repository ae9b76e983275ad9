import { isKnown, publicData } from '..';
import { World } from '../world.testing';

test('a log begins with the cluster, the project and network default, the user admin and two pools; only the last event is marked', () => {
  expect(new World().log.map(({ position, type, command }) => [position, type, command.last])).toEqual([
    [1, 'cluster.created', undefined],
    [2, 'project.created', undefined],
    [3, 'user.created', undefined],
    [4, 'network.created', undefined],
    [5, 'pool.created', undefined],
    [6, 'pool.created', true],
  ]);
});

test('the time of events never goes backward, though the clock does', () => {
  const world = new World();
  const times = [3_600_000, -7_200_000, 7_200_001].map((jumpMs, index) => {
    world.now += jumpMs;
    world.create(`web-${index}`);
    return world.log.at(-1)!.at;
  });
  expect(times).toEqual([4_600_000, 4_600_000, 4_600_001]);
});

test('a new writer changes no instance, host or setting', () => {
  const world = new World('h1');
  world.must({ type: 'Configure', settings: { placement: 'pack' } });
  world.launch('web');
  world.create('off');
  world.act('Stop', 'off');
  const state = () => [[...world.cluster.instances.values()], world.host('h1'), world.cluster.settings];
  const before = state();
  expect(world.must({ type: 'OpenLog', release: '0.4.0' })).toEqual(['cluster.opened']);
  expect(state()).toEqual(before);
});

test('settings that would make live hosts seem silent are refused', () => {
  const world = new World();
  expect(world.send({ type: 'Configure', settings: { heartbeatMs: 6000 } })).toMatchObject({ field: 'heartbeatMs' });
  expect(world.send({ type: 'Configure', settings: { hostTimeoutMs: 100 } })).toMatchObject({ field: 'hostTimeoutMs' });
});

test('no secret is in the data of an event, public or not', () => {
  const world = new World('h1');
  world.must({ type: 'InviteHost', host: 'h1', joinHash: 'secret-a' });
  world.must({
    type: 'JoinHost',
    host: world.host('h1').id,
    joinHash: 'secret-a',
    tokenHash: 'secret-b',
    natsKey: 'U1',
  });
  expect(world.launch('web', { userData: 'secret-c' }).secrets).toEqual({ userData: 'secret-c' });
  world.act('Change', 'web', { changes: { priority: 1 } });
  expect(JSON.stringify(world.log.map((event) => [event.data, publicData(event)]))).not.toContain('secret');
});

test('a stored event tells a bill all that it needs, and a refused request leaves none', () => {
  const world = new World('h1');
  const { run } = world.launch('web', { cores: 2 });
  world.create('web');
  expect(publicData(world.log.at(-1)!)).toEqual({
    name: 'web',
    project: 'default',
    projectId: world.cluster.projects.named('default')[0].id,
    user: 'admin',
    userId: world.cluster.users.named('admin')[0].id,
    hostId: world.host('h1').id,
    state: 'running',
    reason: null,
    reasonCode: null,
    host: 'h1',
    run: run!.id,
    cores: 2,
    memoryMiB: 256,
    meter: 'on',
  });
});

test.each([
  ['instance.created', 1, true],
  ['instance.created', 2, true],
  ['instance.created', 3, false],
  ['instance.teleported', 1, false],
  ['constructor', 1, false],
])('whether %s of schema %i can be folded is %s', (type, schema, known) => {
  expect(isKnown({ type, schema })).toBe(known);
});
