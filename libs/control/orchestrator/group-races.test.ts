import { Ranch, specOf } from './groups.testing';

test('the last new member of a surge is not surplus while it has yet to become healthy', () => {
  const ranch = new Ranch();
  ranch.apply(specOf('1', { size: 1 }));
  ranch.apply(specOf('2', { size: 1, acts: 'slow', update: { maxSurge: 1 } }));
  expect(ranch.names).toEqual(['web-1', 'web-2']);
});

test("a second copy of the step that repairs a member does not time that member's drain out", () => {
  const ranch = new Ranch();
  ranch.apply(specOf('1', { size: 1, flavor: { plugin: 'vanilla', properties: { drain: { command: ['leave'] } } } }));
  const { position } = ranch.cluster;
  const overdue = ranch.members.map(({ id }) => id);
  ranch.onStep = () => {
    if (ranch.log.at(-1)?.type === 'instance.draining')
      ranch.must({ type: 'StepGroup', group: ranch.group.id, overdue });
  };
  ranch.sick.add('web-1');
  ranch.settle();
  expect(ranch.typesSince(position, /drain/)).toEqual(['instance.draining', 'instance.drained']);
  expect(ranch.names).toEqual(['web-2']);
});

test('a group that gives up has not recovered just because the member that failed is leaving', () => {
  const ranch = new Ranch();
  // Hosts obey at once here, so without this no step would see a member leaving.
  ranch.onStep = () => void ranch.must({ type: 'StepGroup', group: ranch.group.id });
  ranch.apply(specOf('1', { size: 1, acts: 'sick' }));
  ranch.pass(300);
  expect(ranch.typesSince(0, /group\.recovered/)).toEqual([]);
  expect(ranch.standing).toMatch(/^it has given up on repairs/);
});
