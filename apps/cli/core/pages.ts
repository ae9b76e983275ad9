export type Paged<Item> = Readonly<{ items: readonly Item[]; next: number | null }>;

/** All pages as one. */
export async function allPages<Page extends Paged<unknown>>(
  opening: Page,
  next: (after: number) => Promise<Page>,
): Promise<Page> {
  let items = opening.items;
  for (let page = opening; page.next !== null;) {
    page = await next(page.next);
    items = items.concat(page.items);
  }
  return { ...opening, items, next: null };
}
