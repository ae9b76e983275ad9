import { isBackingOff, rebootsAfter } from './crashes';

test('a host on its own resets a guest at once, then ever less often, until the guest has stayed up', () => {
  expect(isBackingOff({}, 0)).toBe(false);
  let reboots = rebootsAfter({}, 'panic', 0);
  for (const atMs of [1000, 3000]) reboots = rebootsAfter({ reboots }, 'panic', atMs);
  expect([6999, 7000, 0].map((nowMs) => isBackingOff({ reboots }, nowMs))).toEqual([true, false, false]);
  expect(rebootsAfter({ reboots }, 'watchdog', 603_000)).toMatchObject({ crash: 'watchdog', count: 4, inARow: 1 });
});
