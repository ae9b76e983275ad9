// What cannot be undone asks first.
import { UsageError } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { canAsk, confirm, flag } from '../core/input';

export const yes = flag('-y, --yes', 'Do not ask before deleting for good');

export const PURGE_INPUTS = { purge: flag('--purge', 'Skip the trash. This cannot be undone, so it asks first'), yes };

export function requireTerminal(): void {
  if (!canAsk()) throw new UsageError('This cannot be undone, and there is no terminal to ask on. Pass --yes.');
}

export async function confirmFinal(question: string): Promise<void> {
  if (!(await confirm(`${question} This cannot be undone.`))) throw new Failure('Nothing was deleted.');
}

/** Asks about one thing, and gives its id: the question may stand for hours, while its name passes to another. */
export async function agreedId<Thing extends Readonly<{ id: string }>>(
  find: () => Promise<Thing>,
  questionOf: (thing: Thing) => string,
): Promise<string> {
  requireTerminal();
  const thing = await find();
  await confirmFinal(questionOf(thing));
  return thing.id;
}
