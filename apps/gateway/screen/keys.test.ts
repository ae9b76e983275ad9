import { pressesOf } from './keys';

test.each([
  ['ctrl-alt-delete', 'ctrl alt delete'],
  ['Ctrl+Alt+Del', 'ctrl alt delete'],
  ['Ctrl-C', 'ctrl c'],
  ['C', 'shift c'],
  ['ENTER', 'ret'],
  ['ret', 'ret'],
  ['PageUp', 'pgup'],
  ['kp_enter', 'kp_enter'],
  ['win-r', 'meta_l r'],
  ['-', 'minus'],
  [' ', 'spc'],
  ['ctrl--', 'ctrl minus'],
  ['ctrl-+', 'ctrl shift equal'],
  ['shift-?', 'shift slash'],
])('%j presses %s', (key, pressed) => expect(pressesOf({ keys: [key] })).toEqual([pressed.split(' ')]));

test('text is typed before the keys, with one Enter for each line break', () => {
  expect(pressesOf({ text: 'a:\r\n', keys: ['esc'] })).toEqual([['a'], ['shift', 'semicolon'], ['ret'], ['esc']]);
});

test('one string is names with spaces between, unless it has a line break or a word that names no key', () => {
  expect(pressesOf({ keys: 'ls -l' })).toEqual([['l'], ['s'], ['spc'], ['minus'], ['l']]);
  expect(() => pressesOf({ keys: 'ctrl-entr' })).toThrow('"entr" is not a key');
  expect(pressesOf({ keys: 'up f2' })).toEqual([['up'], ['f2']]);
  expect(pressesOf({ keys: 'up\n' })).toEqual([['u'], ['p'], ['ret']]);
});

test('each printable character has a press of its own', () => {
  const text = String.fromCharCode(...Array.from({ length: 95 }, (_, index) => 32 + index));
  expect(new Set(pressesOf({ text }).map(String)).size).toBe(95);
});

test.each([
  [{ keys: ['ctrl-entr'] }, '"entr" is not a key'],
  [{ keys: ['constructor'] }, 'is not a key'],
  [{ keys: [''] }, '"" is not a key'],
  [{ keys: ['a-b-c-d-e-f-g'] }, 'at most 6'],
  [{ text: 'café' }, 'text: character 4 is not on a US keyboard'],
  [{ keys: [] }, 'keys: is needed'],
])('%j is refused', (request, reason) => expect(() => pressesOf(request)).toThrow(reason));
