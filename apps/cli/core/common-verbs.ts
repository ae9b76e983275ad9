// The verbs that do no more than call their route and print its answer.
import type { ItemOf, ListRoute } from '#libs/client';
import type { QueryOf, ResponseOf, Route } from '#libs/contract';
import { flag, type Input } from './input/inputs';
import { withProjects } from './output/projects';
import type { Line } from './output/text';
import type { List } from './session';
import { type Verb, verb } from './verb';

export const allProjects = flag('-A, --all-projects', 'Include every project that you may see');

type OfOne<R extends Route> = Readonly<{
  route: R;
  ref: Input<string>;
  example: string;
  view: (body: ResponseOf<R>) => readonly Line[];
}>;

type OfAll<R extends ListRoute> = Readonly<{
  route: R;
  example: string;
  view: (items: readonly ItemOf<R>[]) => Line[];
  /** What to say if there are none. */
  none: string;
}>;

export const listVerb = <R extends ListRoute>({ route, example, view, none }: OfAll<R>): Verb =>
  verb({
    name: 'list',
    route,
    examples: [example],
    run: async (session) => session.showList(await session.list(route), view, none),
  });

type OfProjects = Route & Readonly<{ response: `${string}List`; query: 'ProjectListQuery' | 'ProjectAtPageQuery' }>;

export const projectListVerb = <R extends OfProjects>({ route, example, view, none }: OfAll<R>): Verb =>
  verb({
    name: 'list',
    route,
    inputs: { allProjects },
    examples: [example, `${example} --all-projects`],
    async run(session, query) {
      // The compiler cannot see that each of these routes takes that query, and gives items that have a project.
      const list = await session.list(route, query as QueryOf<R>);
      const owned = list as List<ItemOf<R> & Readonly<{ project: string }>>;
      await session.showList(owned, withProjects<(typeof owned.items)[number]>(view, query.allProjects), none);
    },
  });

const verbOfOne =
  (name: string) =>
  <R extends Route>({ route, ref, example, view }: OfOne<R>): Verb =>
    verb({
      name,
      route,
      inputs: { ref },
      examples: [example],
      run: async (session, target) => session.show(await session.call(route, target), view),
    });

export const showVerb = verbOfOne('show');
export const deleteVerb = verbOfOne('delete');

export const deleted = ({ name }: Readonly<{ name: string }>): Line[] => [`${name} is deleted`];
