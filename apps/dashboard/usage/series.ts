import type { UsageAmounts, UsageSeriesView } from '#libs/contract';

export type Measure = (amounts: UsageAmounts) => number;

/** There are this many colours that can be told apart. */
const MOST_SERIES = 7;

const OTHERS = 'all others';

export type Series = Readonly<{
  /** The largest, then one for the rest if there are too many. */
  names: readonly string[];
  /** `values` is in the order of `names`. */
  steps: readonly Readonly<{ from: string; values: readonly number[] }>[];
}>;

export function seriesOf({ steps }: UsageSeriesView, measure: Measure): Series {
  const totals = new Map<string, number>();
  for (const item of steps.flatMap(({ items }) => items))
    totals.set(item.key, (totals.get(item.key) ?? 0) + measure(item));
  const ranked = [...totals].sort(([, a], [, b]) => b - a).map(([key]) => key);
  // In order of name, so that one keeps its colour while it overtakes another.
  const named = ranked.slice(0, ranked.length > MOST_SERIES ? MOST_SERIES - 1 : MOST_SERIES).sort();
  const names = named.length < ranked.length ? [...named, OTHERS] : named;
  const nameOf = (key: string): string => (named.includes(key) ? key : OTHERS);
  return {
    names,
    steps: steps.map(({ from, items }) => ({
      from,
      values: names.map((name) =>
        items.reduce((sum, item) => sum + (nameOf(item.key) === name ? measure(item) : 0), 0),
      ),
    })),
  };
}
