// Which instances a verb is for: those that are named, or all that match a pattern and labels.
import { ApiError } from '#libs/client';
import { type BulkRequest, type InstanceView, routes } from '#libs/contract';
import { parsePair, UsageError } from '#libs/notation';
import type { List, Session } from '../core';
import { argument, pairs, rest, type ValuesOf } from '../core/input';
import { parseRef } from '../core/input/values';

export const ref = argument('<instance>', "The instance's name or id", parseRef);

const isPattern = (text: string): boolean => /[*?]/.test(text);

export const refs = rest('<instance...>', "Instances' names or ids", (text) => {
  if (isPattern(text)) throw new UsageError('Only start, stop and destroy take a pattern.');
  return parseRef(text);
});

export const SELECTION_INPUTS = {
  name: rest('[instance...]', "Instances' names or ids, or one quoted pattern such as 'web-*'", parseRef),
  labels: pairs('-l, --label <key=value>', 'Select the instances with this label (repeatable)', parsePair),
};

export type Selector = Readonly<Pick<BulkRequest, 'name' | 'labels'>>;

/** Gives `undefined` if the instances are named one by one. */
export function selectorOf({ name: given, labels }: ValuesOf<typeof SELECTION_INPUTS>): Selector | undefined {
  if (given.length === 0 && !labels) throw new UsageError('Say which instances, by name, by a pattern or by --label.');
  if (!labels && !given.some(isPattern)) return undefined;
  if (given.length > 1) throw new UsageError('Give either several names, or one pattern and any labels.');
  return { name: given[0], labels };
}

export function matchesName(pattern: string, name: string): boolean {
  // For each length, whether the pattern so far can match that much of the name. A RegExp could backtrack for hours.
  const letters = Array.from(name.toLowerCase());
  let reach = [true, ...letters.map(() => false)];
  for (const symbol of pattern.toLowerCase()) {
    const shortest = reach.indexOf(true);
    if (shortest < 0) return false;
    reach =
      symbol === '*'
        ? reach.map((_reached, length) => length >= shortest)
        : [false, ...letters.map((letter, at) => reach[at] === true && (symbol === '?' || symbol === letter))];
  }
  return reach.at(-1) === true;
}

/** Those that a bulk route would act on now. */
export async function matching(session: Session, { name = '*', labels = {} }: Selector): Promise<InstanceView[]> {
  const label = Object.entries(labels).map((pair) => pair.join('='));
  const { items } = await session.list(routes.listInstances, { label });
  return items.filter((instance) => matchesName(name, instance.name));
}

/** Changes that arrive together share one commit. */
const AT_ONCE = 64;

/** Of several instances, one that is refused does not hold up the others. */
export async function forEach(
  session: Session,
  given: readonly string[],
  send: (ref: string) => Promise<InstanceView>,
): Promise<InstanceView | List<InstanceView>> {
  if (given.length === 1 && given[0]) return send(given[0]);
  const attempt = (each: string): Promise<InstanceView | ApiError> =>
    send(each).catch((error: unknown) => {
      if (error instanceof ApiError && [404, 409].includes(error.status)) return error;
      throw error;
    });
  const distinct = [...new Set(given)];
  const items = [];
  for (let from = 0; from < distinct.length; from += AT_ONCE) {
    for (const outcome of await Promise.all(distinct.slice(from, from + AT_ONCE).map(attempt))) {
      if (outcome instanceof ApiError) await session.report(outcome);
      else items.push(outcome);
    }
  }
  return { items, next: null };
}

export const itemsOf = (
  answer: InstanceView | Readonly<{ items: readonly InstanceView[] }>,
): readonly InstanceView[] => ('items' in answer ? answer.items : [answer]);
