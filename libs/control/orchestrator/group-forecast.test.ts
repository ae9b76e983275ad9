import { forecast } from '#libs/domain';
import { Ranch, specOf } from './groups.testing';

const fatesIn = (ranch: Ranch) =>
  forecast(ranch.cluster, [ranch.host('h1')]).unprotected.map(({ replacedBy, reason }) => [replacedBy, reason]);

/** How many members are healthy an hour after h1 has died. */
function healthyWithoutH1(ranch: Ranch): number {
  ranch.silence('h1');
  ranch.pass(3600);
  return ranch.members.filter(({ state }) => state === 'running').length;
}

test('the forecast says that a group replaces its member, as it then does', () => {
  const ranch = new Ranch();
  ranch.apply(specOf('1'));
  expect(fatesIn(ranch)).toEqual([
    ['web', expect.stringContaining('its group web would replace it with a new member')],
  ]);
  expect(healthyWithoutH1(ranch)).toBe(3);
});

test.each([
  ['no host has room for another', 1, {}, 'would replace it, but no other host fits'],
  ['it has a logical id', 16, { logicalIds: ['a', 'b', 'c'] }, 'until its host is fenced'],
])('the forecast says that a member stays down if %s, as it then does', (_, cores, more, why) => {
  const ranch = new Ranch(3, cores);
  ranch.apply(specOf('1', more));
  expect(fatesIn(ranch)).toEqual([[null, expect.stringContaining(why)]]);
  expect(healthyWithoutH1(ranch)).toBe(2);
});
