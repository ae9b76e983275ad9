// From what people call keys, and from text, to QEMU's names for the keys of a US keyboard.
import type { KeysRequest } from '#libs/contract';
import { invalid } from '../http/problems';

/** Keys that are down together. */
type Press = string[];

const MAX_TOGETHER = 6;

const words = (text: string): string[] => text.split(/\s+/).filter(Boolean);
const numbered = (prefix: string, from: number, to: number): string[] =>
  Array.from({ length: to - from + 1 }, (_, index) => `${prefix}${from + index}`);

/** What each key types, without Shift and with it. */
const TYPING: readonly (readonly [key: string, characters: string])[] = [
  ...Array.from('abcdefghijklmnopqrstuvwxyz', (letter) => [letter, letter + letter.toUpperCase()] as const),
  ...Array.from(')!@#$%^&*(', (shifted, digit) => [String(digit), `${digit}${shifted}`] as const),
  ...Object.entries({ minus: '-_', equal: '=+', bracket_left: '[{', bracket_right: ']}', backslash: '\\|' }),
  ...Object.entries({ semicolon: ';:', apostrophe: `'"`, grave_accent: '`~', comma: ',<', dot: '.>', slash: '/?' }),
  ...Object.entries({ spc: ' ', tab: '\t', ret: '\n' }),
];

const CHARACTERS: ReadonlyMap<string, Press> = new Map(
  TYPING.flatMap(([key, characters]) =>
    Array.from(characters, (character, index) => [character, index === 0 ? [key] : ['shift', key]] as const),
  ),
);

const OTHER_KEYS = [
  ...words('shift shift_r ctrl ctrl_r alt alt_r meta_l meta_r menu caps_lock num_lock scroll_lock less'),
  ...words('esc backspace insert delete home end pgup pgdn up down left right print sysrq pause'),
  ...words('kp_add kp_subtract kp_multiply kp_divide kp_decimal kp_enter'),
  ...numbered('kp_', 0, 9),
  ...numbered('f', 1, 12),
];

const ALIASES = {
  ret: 'enter return',
  spc: 'space',
  esc: 'escape',
  delete: 'del',
  insert: 'ins',
  backspace: 'bksp',
  ctrl: 'control ctrl_l',
  shift: 'shift_l',
  alt: 'alt_l option',
  alt_r: 'altgr',
  meta_l: 'meta super win windows cmd',
  pgup: 'page_up',
  pgdn: 'page_down',
  print: 'print_screen prtsc',
  pause: 'break',
  dot: 'period',
  minus: 'dash',
  ...Object.fromEntries(words('up down left right').map((way) => [way, `arrow_${way}`])),
};

const plain = (name: string): string => name.toLowerCase().replaceAll('_', '');

const NAMES: ReadonlyMap<string, string> = new Map([
  ...[...TYPING.map(([key]) => key), ...OTHER_KEYS].map((key) => [plain(key), key] as const),
  ...Object.entries(ALIASES).flatMap(([key, names]) => words(names).map((name) => [plain(name), key] as const)),
]);

/** `A` is a capital, and `Ctrl-A` has no Shift. A `-` or `+` at the end is the key itself. */
function pressOf(combination: string): Press {
  const parts = combination.split(/(?<=.)[-+](?=.)/s);
  const keys =
    CHARACTERS.get(combination) ??
    parts.flatMap((part) => {
      const found = NAMES.get(plain(part)) ?? CHARACTERS.get(part);
      if (found) return found;
      const advice = 'Keys are such as enter, f2 and ctrl-alt-delete. To type words, give them as text';
      throw invalid('keys', `${JSON.stringify(part.slice(0, 40))} is not a key. ${advice}`);
    });
  if (keys.length > MAX_TOGETHER) throw invalid('keys', `at most ${MAX_TOGETHER} can be pressed together`);
  return [...new Set(keys)];
}

/** The text may be a password, so an error says where its fault is, and not what. */
const typingOf = (text: string, field: string): Press[] =>
  Array.from(text.replaceAll(/\r\n?/g, '\n'), (character, index) => {
    const press = CHARACTERS.get(character);
    if (!press) throw invalid(field, `character ${index + 1} is not on a US keyboard, so nothing was typed`);
    return press;
  });

/** A combination counts even if it is misspelt, so that it is refused and not typed. */
const namesKeys = (word: string): boolean =>
  NAMES.has(plain(word)) || CHARACTERS.has(word) || /^(ctrl|control|alt|shift|win|meta)[-+]/i.test(word);

function pressesOfKeys(keys: string | readonly string[]): Press[] {
  if (typeof keys !== 'string') return keys.map(pressOf);
  return !keys.includes('\n') && words(keys).every(namesKeys) ? words(keys).map(pressOf) : typingOf(keys, 'keys');
}

export function pressesOf({ text = '', keys = [] }: KeysRequest): Press[] {
  const presses = [...typingOf(text, 'text'), ...pressesOfKeys(keys)];
  if (presses.length === 0) throw invalid('keys', 'is needed, unless there is text to type');
  return presses;
}
