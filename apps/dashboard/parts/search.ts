type Labelled = Readonly<{ labels: Readonly<Record<string, string>> }>;

/** Each word must be found, in any letter case, within one of a thing's texts or one of its labels as `KEY=VALUE`. */
export function matcherOf<T extends Labelled>(
  search: string,
  textsOf: (thing: T) => readonly (string | null)[],
): (thing: T) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return () => true;
  return (thing) => {
    const labels = Object.entries(thing.labels).map(([key, value]) => `${key}=${value}`);
    const text = [...textsOf(thing), ...labels].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
}
