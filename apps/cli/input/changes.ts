// What the `set` verbs share.
import { parsePair, UsageError } from '#libs/notation';
import { commaList, type Input, mapped, pairs, repeated } from './inputs';
import { parseText } from './values';

type Labels = Readonly<Record<string, string>>;

export const LABEL_EDITS = {
  labels: pairs('-l, --label <key=value>', 'Add or change a label, and keep the others; repeatable', parsePair),
  unlabel: repeated('--unlabel <key>', 'Remove a label; repeatable', parseText),
};

/** The API replaces all labels at once. With no edits this gives `undefined`, which leaves them alone. */
export function editLabels(current: Labels, added?: Labels, removed?: readonly string[]): Labels | undefined {
  if (!added && !removed) return undefined;
  return { ...Object.fromEntries(Object.entries(current).filter(([key]) => !removed?.includes(key))), ...added };
}

export function requireAChange(changes: object): void {
  if (Object.values(changes).every((value) => value === undefined)) throw new UsageError('Say what to change.');
}

/** `*` stands for null. */
export const projectList = (help: string): Input<string[] | null | undefined> =>
  mapped(commaList('--projects <names>', help, parseText), (names) => (names?.includes('*') ? null : names));
