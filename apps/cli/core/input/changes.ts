// What the `set` verbs share.
import type { LabelEdits, Labels } from '#libs/domain';
import { parsePair, UsageError } from '#libs/notation';
import { commaList, type Input, mapped, pairs, repeated } from './inputs';
import { parseText } from './values';

export const LABEL_EDITS = {
  labels: pairs('-l, --label <key=value>', 'Add or change a label (repeatable)', parsePair),
  unlabel: repeated('--unlabel <key>', 'Remove a label (repeatable)', parseText),
};

/** As a merge patch, so that the labels which others set meanwhile stay. */
export function editLabels(added?: Labels, removed?: readonly string[]): LabelEdits | undefined {
  if (!added && !removed) return undefined;
  return { ...Object.fromEntries(removed?.map((key) => [key, null]) ?? []), ...added };
}

export function requireAChange(changes: object): void {
  if (Object.values(changes).every((value) => value === undefined)) throw new UsageError('Say what to change.');
}

/** `*` stands for null. */
export const projectList = (help: string): Input<string[] | null | undefined> =>
  mapped(commaList('--projects <names>', help, parseText), (names) => (names?.includes('*') ? null : names));
