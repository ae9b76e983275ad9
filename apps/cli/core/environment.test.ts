import { isSwitchedOn } from './environment';

test('a switch is 1 or 0, and off when it is unset or empty', () => {
  const values = ['1', ' 1 ', '0', '', undefined];
  expect(values.map((SWITCH) => isSwitchedOn({ SWITCH }, 'SWITCH'))).toEqual([true, true, false, false, false]);
});

test('a switch with any other value is refused, and not taken to be off', () => {
  expect(() => isSwitchedOn({ SWITCH: 'true' }, 'SWITCH')).toThrow('SWITCH must be 1 or 0.');
});
