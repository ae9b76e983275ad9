// The verbs that do no more than call their route and print its answer.
import type { ItemOf, ListRoute } from '#libs/client';
import type { ResponseOf, Route } from '#libs/contract';
import type { Input } from './input/inputs';
import type { Line } from './output/text';
import { type Verb, verb } from './verb';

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
    summary: route.summary,
    route,
    inputs: {},
    examples: [example],
    run: async (session) => session.showList(await session.list(route), view, none),
  });

const verbOfOne =
  (name: string) =>
  <R extends Route>({ route, ref, example, view }: OfOne<R>): Verb =>
    verb({
      name,
      summary: route.summary,
      route,
      inputs: { ref },
      examples: [example],
      run: async (session, target) => session.show(await session.call(route, target), view),
    });

export const showVerb = verbOfOne('show');
export const deleteVerb = verbOfOne('delete');

export const deleted = ({ name }: Readonly<{ name: string }>): Line[] => [`${name} is deleted`];
