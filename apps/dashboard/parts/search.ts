export type Searchable = Readonly<{ id: string; state: string; labels?: Readonly<Record<string, string>> }>;

export type Search<T> = Readonly<{
  noun: string;
  hint: string;
  states: readonly string[];
  textsOf: (thing: T) => readonly (string | null)[];
}>;

/** Each word must be found, in any letter case, within one of a thing's texts or one of its labels as `KEY=VALUE`. */
export function matcherOf<T extends Searchable>(
  search: Search<T>,
  typed: string,
  state?: string,
): (thing: T) => boolean {
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
  return (thing) => {
    if (state !== undefined && thing.state !== state) return false;
    if (words.length === 0 || thing.id === typed.trim()) return true;
    const labels = Object.entries(thing.labels ?? {}).map(([key, value]) => `${key}=${value}`);
    const text = [...search.textsOf(thing), ...labels].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
}
