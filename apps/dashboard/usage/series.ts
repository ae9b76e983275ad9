import type { UsageAmounts, UsageItem, UsageSeriesView } from '#libs/contract';

export type Measure = (amounts: UsageAmounts) => number;

/** There are this many colours that can be told apart. */
export const MOST_SERIES = 7;

const OTHERS = 'all others';

export type Series = Readonly<{
  /** The largest, then one for the rest if there are too many. */
  names: readonly string[];
  /** `values` is in the order of `names`. */
  steps: readonly Readonly<{ from: string; values: readonly number[] }>[];
}>;

/** A project's name, with its id if a deleted one and a later one both have that name. */
export function labelsOf(items: readonly UsageItem[]): (item: UsageItem) => string {
  const lastIds = new Map(items.map(({ key, id }) => [key, id]));
  const shared = new Set(items.flatMap(({ key, id }) => (lastIds.get(key) === id ? [] : key)));
  return ({ key, id }) => (shared.has(key) ? `${key} (${id})` : key);
}

/** The view may have only the costliest items. The rest of each step's total is the others'. */
export function seriesOf({ steps, next }: UsageSeriesView, measure: Measure): Series {
  const all = steps.flatMap(({ items }) => items);
  const labelOf = labelsOf(all);
  const totals = new Map<string, number>();
  for (const item of all) totals.set(labelOf(item), (totals.get(labelOf(item)) ?? 0) + measure(item));
  const ranked = [...totals].sort(([, a], [, b]) => b - a).map(([label]) => label);
  const hasOthers = next !== null || ranked.length > MOST_SERIES;
  // In order of name, so that one keeps its colour while it overtakes another.
  const named = ranked.slice(0, hasOthers ? MOST_SERIES - 1 : MOST_SERIES).sort();
  return {
    names: hasOthers ? [...named, OTHERS] : named,
    steps: steps.map(({ from, total, items }) => {
      const used = new Map(items.map((item) => [labelOf(item), measure(item)]));
      const values = named.map((label) => used.get(label) ?? 0);
      const rest = values.reduce((left, value) => left - value, measure(total));
      return { from, values: hasOthers ? [...values, Math.max(0, rest)] : values };
    }),
  };
}
