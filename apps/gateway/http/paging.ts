import type { PageQuery } from '#libs/contract';
import { mapYielding } from '#libs/runtime';

export const DEFAULT_LIMIT = 500;

export type Page<T> = Readonly<{ items: readonly T[]; next: number | null }>;

/** `entities` are in order of `serial`. That is the cursor, so a page stays right while others come and go. */
export function pageOf<T extends Readonly<{ serial: number }>, View>(
  entities: Iterable<T>,
  { after = 0, limit = DEFAULT_LIMIT }: PageQuery,
  show: (entity: T) => View,
  matches: (entity: T) => boolean = () => true,
): Page<View> {
  const items: View[] = [];
  let last = after;
  for (const entity of entities) {
    if (entity.serial <= after || !matches(entity)) continue;
    if (items.length === limit) return { items, next: last };
    items.push(show(entity));
    last = entity.serial;
  }
  return { items, next: null };
}

/** The same, for views that take long to make. Which entities it has is settled at once. */
export async function longPageOf<T extends Readonly<{ serial: number }>, View>(
  entities: Iterable<T>,
  query: PageQuery,
  show: (entity: T) => View,
  matches?: (entity: T) => boolean,
): Promise<Page<View>> {
  const { items, next } = pageOf(entities, query, (entity) => entity, matches);
  return { items: await mapYielding(items, show), next };
}
