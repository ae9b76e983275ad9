import { describeReason, forecast } from '#libs/domain';
import { GroupHarness, specOf } from './groups.testing';

const fatesIn = (harness: GroupHarness) =>
  forecast(harness.cluster, [harness.host('h1')]).unprotected.map(({ replacedBy, reason }) => [
    replacedBy,
    describeReason(reason),
  ]);

/** How many members are healthy an hour after h1 has died. */
function healthyWithoutH1(harness: GroupHarness): number {
  harness.silence('h1');
  harness.pass(3600);
  return harness.members.filter(({ state }) => state === 'running').length;
}

test('the forecast says that a group replaces its member, as it then does', () => {
  const harness = new GroupHarness();
  harness.apply(specOf('1'));
  expect(fatesIn(harness)).toEqual([
    ['web', expect.stringContaining('its group web would replace it with a new member')],
  ]);
  expect(healthyWithoutH1(harness)).toBe(3);
});

test.each([
  ['no host has room for another', 1, {}, 'would replace it, but no other host fits'],
  ['it has a logical id', 16, { logicalIds: ['a', 'b', 'c'] }, 'until its host is fenced'],
])('the forecast says that a member stays down if %s, as it then does', (_, cores, more, why) => {
  const harness = new GroupHarness(3, cores);
  harness.apply(specOf('1', more));
  expect(fatesIn(harness)).toEqual([[null, expect.stringContaining(why)]]);
  expect(healthyWithoutH1(harness)).toBe(2);
});
