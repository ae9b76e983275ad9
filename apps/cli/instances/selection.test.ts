import { matchesName } from './selection';

test.each([
  ['web-*', 'WEB-1', true],
  ['web-*', 'web-', true],
  ['web-*', 'old-web-1', false],
  ['web-?', 'web-10', false],
  ['*b*1', 'web-b-1', true],
  ['web.*', 'web-1', false],
  ['web', 'web-1', false],
  [`${'*a'.repeat(30)}b`, 'a'.repeat(63), false],
])('%s against %s is %s', (pattern, name, matches) => {
  expect(matchesName(pattern, name)).toBe(matches);
});
