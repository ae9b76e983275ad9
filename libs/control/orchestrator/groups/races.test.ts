import { GroupHarness, specOf } from './groups.testing';

test('the last new member of a surge is not surplus while it has yet to become healthy', () => {
  const harness = new GroupHarness();
  harness.apply(specOf('1', { size: 1 }));
  harness.apply(specOf('2', { size: 1, acts: 'slow', update: { maxSurge: 1 } }));
  expect(harness.names).toEqual(['web-1', 'web-2']);
});

test("a second copy of the step that repairs a member does not time that member's drain out", () => {
  const harness = new GroupHarness();
  harness.apply(specOf('1', { size: 1, flavor: { plugin: 'vanilla', properties: { drain: { command: ['leave'] } } } }));
  const { position } = harness.cluster;
  const overdue = harness.members.map(({ id }) => id);
  harness.onStep = () => {
    if (harness.log.at(-1)?.type === 'instance.draining')
      harness.must({ type: 'StepGroup', group: harness.group.id, overdue });
  };
  harness.sick.add('web-1');
  harness.settle();
  expect(harness.typesSince(position, /drain/)).toEqual(['instance.draining', 'instance.drained']);
  expect(harness.names).toEqual(['web-2']);
});

test('a group that gives up has not recovered just because the member that failed is leaving', () => {
  const harness = new GroupHarness();
  // Hosts obey at once here, so without this no step would see a member leaving.
  harness.onStep = () => void harness.must({ type: 'StepGroup', group: harness.group.id });
  harness.apply(specOf('1', { size: 1, acts: 'sick' }));
  harness.pass(300);
  expect(harness.typesSince(0, /group\.recovered/)).toEqual([]);
  expect(harness.standing).toMatch(/^it has given up on repairs/);
});
