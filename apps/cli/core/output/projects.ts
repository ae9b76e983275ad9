import { aside } from '#libs/notation';
import { align, table } from './layout';
import type { Line } from './text';

/** For output that spans projects, in which names repeat. */
export const nameIn = (project: string, name: string): string =>
  name + aside(project === 'default' ? '' : `in ${project}`);

type Owned = Readonly<{ project: string | null }>;
type View<Item> = (items: readonly Item[]) => Line[];

const projectColumn = table<Owned>({ PROJECT: ({ project }) => project });

/** With `--all-projects`, puts a column of projects before a table that has one row for each item, in their order. */
export const withProjects =
  <Item extends Owned>(view: View<Item>, allProjects: boolean | undefined): View<Item> =>
  (items) => {
    if (!allProjects || items.every(({ project }) => project === null)) return view(items);
    const projects = projectColumn(items);
    return align(view(items).map((row, at) => [projects[at] ?? '', row]));
  };
