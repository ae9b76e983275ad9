import { mostSubjectsOf, nextWorkOf, reasonFields, rosterOf } from '#libs/domain';
import { World } from '#libs/domain/world.testing';
import { GroupPlanner } from './planner';

const NOW = { steadyMs: 0, wallMs: 0 };

function withGroups(count: number): World {
  const world = new World();
  const spec = { size: 2, template: { driver: 'sim' } };
  for (let n = 0; n < count; n++) world.must({ type: 'CommitGroup', project: 'default', group: `g${n}`, spec });
  return world;
}

test('the steps of small groups weigh little, come a few hundred at a time, and each is proposed once', () => {
  const world = withGroups(600);
  const planner = new GroupPlanner(world.cluster);
  const plans: number[][] = [];
  for (let round = 0; round < 10 && planner.wakeAt < Infinity; round++) {
    const plan = planner.plan(NOW);
    for (const command of plan) world.must(command);
    plans.push(plan.map(mostSubjectsOf));
  }
  expect(plans.flat()).toEqual(Array(600).fill(3));
  expect([plans[0]?.length, world.cluster.instances.size, planner.wakeAt]).toEqual([250, 1200, Infinity]);
});

test('a group that waits for its turn says what is to come', () => {
  const { cluster } = withGroups(1);
  const [group] = cluster.groups.values();
  expect(reasonFields(nextWorkOf(group!, rosterOf(cluster, group!))).reason).toBe('2 members are yet to be created');
});
