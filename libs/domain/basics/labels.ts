import { refuse, type Refused } from './refusal';

export const MAX_LABELS = 64;

/** Null removes a label. */
export type LabelEdits = Readonly<Record<string, string | null>>;

/** With `merge`, the labels that are not named stay, so that changes which overlap all survive. */
export type Merging = Readonly<{ merge?: boolean }>;

export function editLabels<Value>(
  current: Readonly<Record<string, Value>>,
  edits: Readonly<Record<string, NoInfer<Value> | null>> | null | undefined,
  { merge }: Merging,
  field = 'labels',
): Readonly<{ labels: Readonly<Record<string, Value>> }> | Refused {
  if (edits === undefined) return { labels: current };
  const edited = Object.entries({ ...(merge && edits && current), ...edits });
  const kept = edited.flatMap(([key, value]) => (value === null ? [] : [[key, value] as const]));
  return kept.length > Math.max(MAX_LABELS, Object.keys(current).length)
    ? refuse('invalid', `that would make ${kept.length}, and the most is ${MAX_LABELS}`, field)
    : { labels: Object.fromEntries(kept) };
}
