import { World } from '../../world.testing';
import { matchesPattern } from './bulk';

test.each([
  ['web-*', 'Web-12', true],
  ['web-?', 'web-12', false],
  ['*-1', 'db-1', true],
  ['w.b', 'web', false],
  ['web', 'web-1', false],
  ['*', 'a', true],
  [`${'*a'.repeat(40)}b`, 'a'.repeat(63), false],
])('the pattern %s matching %s is %s', (pattern, name, matches) => {
  expect(matchesPattern(pattern, name)).toBe(matches);
});

function given() {
  const world = new World();
  world.create('web', { count: 2, labels: { tier: 'front' } });
  world.create('db', { protected: true, labels: { tier: 'back' } });
  return { world, states: () => [...world.cluster.instances.values()].map(({ state }) => state) };
}

test('many are stopped and started by label, by pattern, or by both', () => {
  const { world, states } = given();
  world.must({ type: 'StopInstances', project: 'default', labels: { tier: 'front' } });
  expect(states()).toEqual(['stopped', 'stopped', 'pending']);
  world.must({ type: 'StartInstances', project: 'default', name: '*-2', labels: { tier: 'front' } });
  expect(states()).toEqual(['stopped', 'pending', 'pending']);
});

test('one protected instance saves all that match, and an empty selection is refused', () => {
  const { world, states } = given();
  expect(world.send({ type: 'DestroyInstances', project: 'default', name: '*' })).toMatchObject({ code: 'conflict' });
  expect(world.send({ type: 'DestroyInstances', project: 'default', labels: {} })).toMatchObject({ code: 'invalid' });
  world.must({ type: 'CreateProject', request: { name: 'other' } });
  expect(world.send({ type: 'DestroyInstances', project: 'other', name: '*' })).toEqual([]);
  expect(states()).toHaveLength(3);
});
